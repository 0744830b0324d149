"""The reconcile core. `undrift.engine.reconcile` is the place to start reading."""
