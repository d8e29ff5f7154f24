"""A run is a folder and a process. Nothing here imports torch.

`control` launches a `supervisor`, which waits in the `queue` and starts the trainer. The trainer writes
`events` through a `reporter`; `view` and `history` only read. The supervisor stands between a command and
its trainer, so what it imports leaves out pydantic too.
"""
