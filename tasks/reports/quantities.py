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
