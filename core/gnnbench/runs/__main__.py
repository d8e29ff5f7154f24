"""The supervisor's process. Its first act is to set a trainer loading."""

import os

from gnnbench.runs.processes import Trainer, next_order

if __name__ == "__main__":
    early = Trainer()
    if order := next_order():
        from gnnbench.runs.supervisor import supervise

        supervise(early, **order)
    early.finish()
    os._exit(0)  # Readers take the freed lock to mean that nothing of the run is left.
