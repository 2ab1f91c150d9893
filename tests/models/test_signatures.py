"""What editors and the help show of a model or step agrees with what it takes."""

import ast
import inspect
import re
import sys
import textwrap
import typing

import pytest

import foldwise as fw
from foldwise.models.family import FAMILIES
from foldwise.steps.step import STEPS

_ = fw.models, fw.steps  # Importing them fills the registers.
COMPONENTS = {**FAMILIES, **STEPS}


def declared_types(component):
    """Each parameter's type in the `__call__` that only a type checker sees."""
    for owner in type(component).__mro__:
        for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(owner)))):
            if isinstance(node, ast.FunctionDef) and node.name == "__call__":
                assert not node.args.kwarg, f"{component.name} does not spell out its call."
                scope = vars(sys.modules[owner.__module__])
                return {
                    argument.arg: eval(ast.unparse(argument.annotation.slice), scope)
                    for argument in node.args.args[1:]
                }


@pytest.mark.parametrize("name", COMPONENTS)
def test_its_typed_call_agrees_with_its_parameters(name):
    component = COMPONENTS[name]
    types = declared_types(component)
    assert list(types) == [parameter.name for parameter in component.parameters]
    for parameter in component.parameters:
        declared = types[parameter.name]
        declared = getattr(declared, "__value__", declared)
        if parameter.kind == "choice":
            choices = (False, True) if declared is bool else typing.get_args(declared)
            assert set(choices) == set(parameter.choices)
        elif parameter.kind != "any":
            number = int if parameter.kind == "whole" else float
            assert declared == (number | None if parameter.default is None else number)


@pytest.mark.parametrize("name", COMPONENTS)
def test_every_parameter_is_documented(name):
    component = COMPONENTS[name]
    documented = re.findall(r"^    (\w+): ", inspect.getdoc(component), re.MULTILINE)
    assert documented == [parameter.name for parameter in component.parameters]


def test_everything_registered_is_exported():
    assert {*FAMILIES, "wrap"} == set(fw.models.__all__)
    assert {*STEPS, "wrap"} == set(fw.steps.__all__)
