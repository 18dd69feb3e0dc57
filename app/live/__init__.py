"""The live loop, its workers, and the window's handle on them. None of it loads Qt. Start with `messages`.

`client` runs in the window's process, `loop` and `rig_server` in the loop's, and `workers` in their own.
`ipc` starts those processes and connects them.
"""
