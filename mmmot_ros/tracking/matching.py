"""Choose among pairs so that no track and no detection is used twice.

Both functions return each track's observation, or -1. They take only pairs of negative cost.
"""

import heapq

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.tracking.neighbours import sort_order


@compiled
def with_pair(pairs: Array, place: int, track: int, observation: int, cost: float) -> Array:
    """Put a pair in its place, and return the table, which has grown if it was full."""
    if place == len(pairs):
        pairs = np.concatenate((pairs, pairs))
    pairs[place].track, pairs[place].observation, pairs[place].cost = track, observation, cost
    return pairs


@compiled
def match_greedily(pairs: Array, tracks: int, observations: int) -> Array:
    """Take the cheapest pair whose members are both free, again and again."""
    costs = np.empty(len(pairs))
    for k in range(len(pairs)):
        costs[k] = pairs[k].cost
    matches = np.full(tracks, -1)
    taken = np.zeros(observations, np.bool_)
    for k in sort_order(costs):
        pair = pairs[k]
        if pair.cost < 0 and matches[pair.track] < 0 and not taken[pair.observation]:
            matches[pair.track], taken[pair.observation] = pair.observation, True
    return matches


@compiled
def match_optimally(pairs: Array, tracks: int, observations: int) -> Array:
    """Minimise the total cost, by shortest augmenting paths over pairs that are ordered by track.

    Each track also has a private column of cost 0, which stands for staying unmatched.
    """
    starts = np.zeros(tracks + 1, np.int64)
    for k in range(len(pairs)):
        starts[pairs[k].track + 1] += 1
    for n in range(tracks):
        starts[n + 1] += starts[n]
    columns = observations + tracks
    matches, paid = np.full(tracks, -1), np.zeros(tracks)  # each track's column, and its cost
    owner, price = np.full(columns, -1), np.zeros(columns)
    length, via, via_cost = np.zeros(columns), np.zeros(columns, np.int64), np.zeros(columns)
    reached_by, settled_by = np.full(columns, -1), np.full(columns, -1)
    settled = np.empty(columns, np.int64)
    heap = [(0.0, 0)]
    for first in range(tracks):
        heap.clear()
        track, offset, count, column, shortest = first, 0.0, 0, 0, 0.0
        while track >= 0:
            for k in range(starts[track], starts[track + 1] + 1):
                private = k == starts[track + 1]
                column = observations + track if private else pairs[k].observation
                cost = 0.0 if private else pairs[k].cost
                through = offset + cost - price[column]
                better = reached_by[column] != first or through < length[column]
                if (private or cost < 0) and settled_by[column] != first and better:
                    reached_by[column], length[column] = first, through
                    via[column], via_cost[column] = track, cost
                    heapq.heappush(heap, (through, column))
            shortest, column = heapq.heappop(heap)
            while settled_by[column] == first:
                shortest, column = heapq.heappop(heap)
            settled_by[column], settled[count] = first, column
            count += 1
            track = owner[column]
            if track >= 0:
                offset = shortest - paid[track] + price[column]
        for k in range(count):
            price[settled[k]] += length[settled[k]] - shortest
        while column >= 0:
            track = via[column]
            owner[column], paid[track] = track, via_cost[column]
            matches[track], column = column, matches[track]
    for n in range(tracks):
        if matches[n] >= observations:
            matches[n] = -1
    return matches
