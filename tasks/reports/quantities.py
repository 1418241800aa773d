"""How the plain-layout columns are named on an axis or in a table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Quantity:
    symbol: str
    unit: str

    def axis(self, template: str = "{}") -> str:
        """The symbol, set in `template`, with its unit."""
        text = template.format(self.symbol)
        return f"{text} ({self.unit})" if self.unit else text


QUANTITIES = {
    "teff": Quantity("Teff", "K"),
    "logg": Quantity("log g", "dex"),
    "feh": Quantity("[Fe/H]", "dex"),
    "ebv": Quantity("E(B-V)", "mag"),
    "G": Quantity("G", "mag"),
    "distance": Quantity("1 / parallax", "kpc"),
}
OVERALL_METALLICITY = Quantity("[M/H]", "dex")  # what `feh` holds in the colors pipeline


def color_quantity(column: str) -> Quantity:
    """For an output of the colors model, such as `excess_bp_ks` or `j_ks_0`."""
    bands = column.removeprefix("excess_").removesuffix("_0").upper().replace("KS", "Ks").replace("_", "-")
    symbol = f"E({bands})" if column.startswith("excess_") else f"({bands})₀"
    return Quantity(symbol, "mag")
