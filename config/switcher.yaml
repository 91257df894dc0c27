# Feng et al. 2019, switcher-aware classification (arXiv:1901.06129). Add --offline for its
# split-and-merge pass. docs/cues.md lists the departures.
/**:
  ros__parameters:
    association: switcher
    bridging: true
    matching: optimal
