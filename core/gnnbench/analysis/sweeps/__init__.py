"""Many runs from one command: a grid or a search, trained by one worker on each device.

Only `worker` and `survey` import torch.
"""
