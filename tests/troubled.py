"""An estimator that misbehaves on request. It is in a module that worker processes can import."""

import os
import re
import signal
import time

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin


class Troubled(RegressorMixin, BaseEstimator):
    def __init__(self, trouble=None, pause=0.0, log=None):
        self.trouble, self.pause, self.log = trouble, pause, log

    def fit(self, x, y):
        if self.log:
            with open(self.log, "a") as file:
                print(os.getpid(), file=file)
        time.sleep(1000 if self.trouble == "sleep" else self.pause)
        if self.trouble == "spin":
            re.fullmatch("(a+)+b", "a" * 60)  # It never lets go of the GIL.
        if self.trouble == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.trouble == "memory":
            np.empty(1 << 55, np.uint8)
        self.mean_ = float(np.mean(y)) + self.pause
        return self

    def predict(self, x):
        return np.full(len(x), self.mean_)
