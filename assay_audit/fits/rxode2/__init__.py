"""Models written as `ini({...})` and `model({...})`, and the event files that they read."""
