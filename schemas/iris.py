"""Fisher's iris flowers, as in examples/data/iris_uci.csv."""

import polars_eval as pe


class Iris(pe.Dataset):
    """Four lengths in centimetres, and the species."""

    sepallength: float = pe.feature(gt=0)
    sepalwidth: float = pe.feature(gt=0)
    petallength: float = pe.feature(gt=0)
    petalwidth: float = pe.feature(gt=0)
    species: str = pe.label(
        alias="class", isin=["Iris-setosa", "Iris-versicolor", "Iris-virginica"]
    )
