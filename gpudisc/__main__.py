"""`python -m gpudisc` is the command line."""

from gpudisc.cli import main

if __name__ == "__main__":
    main()
