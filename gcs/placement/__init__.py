"""Where bundles fit, and whom to evict. Pure: no clock, no store and no calls."""
