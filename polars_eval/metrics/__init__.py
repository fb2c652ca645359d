"""Performance measures: counts and sums first, formulas second."""
