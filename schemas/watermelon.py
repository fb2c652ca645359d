"""A table of watermelons with Chinese categorical columns, after Zhou Zhihua (2016)."""

import polars_eval as pe


class Watermelon(pe.Dataset):
    """What a melon looks, sounds and feels like, and whether it is a good one."""

    number: int = pe.sample_id(alias="编号", required=False)
    colour: str = pe.feature(alias="色泽", isin=["青绿", "乌黑", "浅白"])
    stem: str = pe.feature(alias="根蒂", isin=["蜷缩", "稍蜷", "硬挺"])
    sound: str = pe.feature(alias="敲声", isin=["浊响", "沉闷", "清脆"])
    texture: str = pe.feature(alias="纹理", isin=["清晰", "稍糊", "模糊"])
    navel: str = pe.feature(alias="脐部", isin=["凹陷", "稍凹", "平坦"])
    touch: str = pe.feature(alias="触感", isin=["硬滑", "软粘", "软黏"])  # Two spellings.
    density: float = pe.feature(alias="密度", gt=0)
    sugar: float = pe.feature(alias="含糖率", ge=0, le=1)
    good: bool = pe.label(alias="好瓜")
