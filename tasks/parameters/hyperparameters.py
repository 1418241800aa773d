"""What the search chooses for one label. The defaults are the paper's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Hyperparameters:
    kernel_scale: float  # gamma = 1 / kernel_scale^2
    features: str = "magnitudes"
    c: float = 1.0  # in units of IQR(y) / 1.349
    epsilon: float = 0.1  # in the same units
    trend: bool = False  # a linear trend under the kernel
    weight_power: float = 0.0  # 0 weighs all stars alike, and 1 by about their inverse variance
    color_floor: float = 0.05  # mag; error-aware colors that vary by less than this count for less
    brightness_weight: float = 0.3  # of the one magnitude among the error-aware colors
