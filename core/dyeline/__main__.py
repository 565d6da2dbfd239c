"""`python -m dyeline`."""

from dyeline.cli import main

main(prog_name="dyeline")
