# Zhu et al. 2018, dual matching attention networks (ECCV 2018). A new target must prove itself
# within 0.2 s, and a lost one ends after 2 s. docs/cues.md lists the departures.
/**:
  ros__parameters:
    association: dman
    bridging: true
    matching: optimal
    tentative_memory: 0.2
    memory: 2.0
