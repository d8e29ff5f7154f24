"""The process behind an `Analyst`. It loads what a trainer loads, as its estimates start from what it holds."""

from gnnbench.runs.libraries import loading_libraries

if __name__ == "__main__":
    with loading_libraries():
        from gnnbench.analysis.worker import Worker
    Worker().serve()
