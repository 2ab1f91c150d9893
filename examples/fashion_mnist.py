"""Tell T-shirts from shirts with a forest: tune, widen, tune again, and test once.

The images are Fashion MNIST (Xiao, Rasul and Vollgraf 2017). On Debian, install the package
`dataset-fashion-mnist`; elsewhere, set FASHION_MNIST to a folder with the two training files.
"""

import gzip
import os
from pathlib import Path

import numpy as np

import foldwise as fw

FOLDER = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


def shirts():
    """The 12,000 training images of T-shirts (0) and shirts (6), and their labels."""
    images = gzip.decompress((FOLDER / "train-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((FOLDER / "train-labels-idx1-ubyte.gz").read_bytes())
    pixels = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28 * 28)
    kinds = np.frombuffer(labels, np.uint8, offset=8)
    wanted = (kinds == 0) | (kinds == 6)
    return pixels[wanted], kinds[wanted]


def main(show=print, workers=None):
    train, test = fw.Dataset(*shirts(), positive=6).split(test=0.2)
    options = {"folds": fw.folds.vfold(10), "metric": "accuracy", "workers": workers}

    # The best of 1 to 5 is on the edge, so the range is widened.
    show(fw.tune(fw.models.forest(mtry=range(1, 6), trees=200), train, widen=True, **options))

    # The forests of 500 trees are the first half of those of 1,000, and cost nothing more.
    study = fw.tune(fw.models.forest(mtry=[8, 10, 12], trees=[500, 1000]), train, **options)
    show(study)

    result = study.fit().evaluate(test)
    show(result)
    return result["accuracy"].value


if __name__ == "__main__":
    main(lambda result: print(result, end="\n\n"))
