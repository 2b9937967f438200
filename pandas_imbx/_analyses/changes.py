"""One comparison of a load with its baseline."""

from dataclasses import dataclass, replace

from pandas_imbx._display.blocks import percent

Count = tuple[int, int]  # so many, of so many rows


@dataclass(frozen=True)
class Change:
    name: str
    was: float
    now: float
    pvalue: float  # of so large a change between two sound loads
    words: str

    def exceeds(self, tolerance: float) -> bool:
        return abs(self.now - self.was) > tolerance * abs(self.was) or self.now == 0

    def if_higher(self) -> "Change":
        return self if self.now > self.was else replace(self, pvalue=1)


def share_change(name: str, what: str, before: Count, after: Count, together: float) -> Change:
    """``what`` has two pairs of braces at its end, for the two shares."""
    was, now = before[0] / before[1], after[0] / after[1]
    opening, middle, end = what.rsplit("{}", 2)
    words = f"{opening}{percent(was)}{middle}{percent(now)}{end}"
    return Change(name, was, now, shares_pvalue(before, after, together), words)


def shares_pvalue(before: Count, after: Count, together: float) -> float:
    """Fisher's exact test with its smaller tail doubled, if ``together`` rows count as one."""
    from scipy.stats import hypergeom

    k_before, k_after = (round(k / together) for k, _ in (before, after))
    n_before, n_after = (max(round(n / together), 1) for _, n in (before, after))
    margins = n_before + n_after, k_before + k_after, n_after
    if k_after / n_after > k_before / n_before:
        return min(2 * float(hypergeom.sf(k_after - 1, *margins)), 1)
    return min(2 * float(hypergeom.cdf(k_after, *margins)), 1)
