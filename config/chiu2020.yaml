# The tracker of Chiu et al. 2020 (arXiv:2001.05673), as published: one R a class, the plain
# Mahalanobis distance, greedy matching, and counted births and deaths.
/**:
  ros__parameters:
    association: mahalanobis
    matching: greedy
    gate: 11.0
    likelihood: false
    occlusion: false
    learned_existence: false
    birth_score: 0.0
    birth_hits: 3
    max_misses: 2
    adaptive_noise: false
    turning: false
    heading_from_motion: false
    merge_duplicates: false
    class_voting: false
