"""The live loop, its workers, and the window's handle on them. None of it loads Qt. Start with `messages`.

In the window's process: `client`, with its `cache` of snapshots.
In the loop's process: `hosting` runs the `loop`, which `opening` makes and `resuming` checks against its file.
    A rig's request goes from `server` through `protocol` to `desk`; a source's trials come through `feed`.
    Both end in `run`, which stores a trial and hands it to the `model`.
    The user's commands go to `steering`, or to `revising` and its `history`.
In the workers: `viewer`, `scorer` and `jobs`, each with a `mirror` of the experiment.
Between processes: `child` starts one, `channel` talks to it, and `door` lets a window join a loop that is running.
"""
