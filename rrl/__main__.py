"""`python -m rrl` is the `rrl` command."""

from rrl.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
