"""The Wisconsin diagnostic breast cancer data, as in examples/data/wdbc.csv."""

import polars_eval as pe


class BreastCancer(pe.Dataset):
    """Ten properties of cell nuclei, each as its mean, its error and its worst value."""

    measurements: float = pe.feature(alias="^(mean .+|.+ error|worst .+)$", regex=True, ge=0)
    diagnosis: str = pe.label(isin=["benign", "malignant"])
