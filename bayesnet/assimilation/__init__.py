"""Follow a dynamic model as its data arrive: filters, smoothers, scores and control."""
