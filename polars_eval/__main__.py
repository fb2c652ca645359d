"""`python -m polars_eval` is the `polars-eval` command."""

from polars_eval.cli import main

if __name__ == "__main__":
    main()
