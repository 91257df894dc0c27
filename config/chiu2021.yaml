# The tracker of Chiu et al. 2021 (arXiv:2012.13755), as published: the 2020 tracker with the
# combined distance, and with births that the birth network accepts and that are reported at once.
# The last five settings are the paper's networks. They take effect in `mmmot train fusion`.
/**:
  ros__parameters:
    association: combined
    learned_distance: true
    distance_weight: 1.0
    learned_birth: probability
    matching: greedy
    gate: 11.0
    likelihood: false
    learned_existence: false
    birth_score: 0.5
    birth_hits: 1
    max_misses: 2
    adaptive_noise: false
    turning: false
    heading_from_motion: false
    merge_duplicates: false
    class_voting: false
    roi_align: features
    fused_width: 4608
    camera_width: 1536
    head_channels: 256
    head_width: 128
