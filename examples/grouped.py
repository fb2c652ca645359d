"""Several visits of one patient belong on one side. The data is synthetic."""

import numpy as np
import polars as pl

import polars_eval as pe


class Visits(pe.Dataset):
    visit: int = pe.sample_id()
    patient: int = pe.group()
    pulse: float = pe.feature(gt=0)
    ill: bool = pe.label()


random = np.random.default_rng(0)
visits = pl.DataFrame(
    {
        "visit": range(1000),
        "patient": random.integers(0, 120, 1000),
        "pulse": random.normal(70, 9, 1000),
    }
).with_columns(ill=pl.col("patient") % 4 == 0)

careless = visits.eval.stratified("ill")
print("By row:", careless.eval.audit(schema=Visits)["detail"][0])

careful = visits.eval.stratified(schema=Visits).eval.kfold(4, schema=Visits)
print("By patient:", careful.eval.audit(schema=Visits).height, "findings")
print(careful.eval.summary("ill").filter("label"))
