"""Keep each track's evidence, and turn it into the probability that the object is real."""

import math

import numpy as np

from mmmot_ros.arrays import Array, Record, compiled
from mmmot_ros.tracking.inputs import EVIDENCE, INPUTS
from mmmot_ros.tracking.records import HEIGHT, UNSEEN_LOGIT, UNTESTED, VEHICLE, VX, VY, X, Y, Z

_RECENT = 0.35  # the weight of the latest frame in the `recent` averages
_LAST_SECONDS = 0.7
_VOTE_LIMIT = 12.0  # so that a long-held label can still be overturned
# A track is first reported when its odds pass those of `min_existence` by these factors.
# An identity given out on one weak detection is often lost again, and comes back as a switch.
_CONFIRMING_ODDS, _CONFIRMING_ODDS_AT_ONCE = 1.5, 3.0
_INPUTS, _EVIDENCE = len(INPUTS), len(EVIDENCE)


@compiled
def count_hit(track: Record, seen: Record) -> None:
    """Add a detection to a track's evidence."""
    track.frames += 1
    track.hits += 1
    track.row, track.misses, track.last_gap, track.time_unseen = seen.row, 0, track.time_unseen, 0.0
    track.score, track.logit, track.time_lost = seen.score, seen.logit, 0.0
    track.time_hidden = 0.0
    track.claims += seen.logit + seen.doubt
    recent = max(_RECENT, 1 / track.hits)
    track.mean_logit += (seen.logit - track.mean_logit) / min(track.hits, 50)
    track.best_logit = seen.logit if track.hits == 1 else max(track.best_logit, seen.logit)
    track.recent_logit += recent * (seen.logit - track.recent_logit)
    track.recent_surprise += recent * (track.surprise - track.recent_surprise)
    track.recent_hits += _RECENT * (1 - track.recent_hits)
    vote_label(track, seen.label, seen.logit)


@compiled
def vote_label(track: Record, label: int, logit: float) -> None:
    """Give a label one detection's vote. The track keeps the leading label alone."""
    vote = math.log1p(math.exp(logit))
    track.votes = min(track.votes + vote, _VOTE_LIMIT * 4)
    track.label_lead = min(
        track.label_lead + (vote if label == track.label else -vote), _VOTE_LIMIT * 4
    )
    if track.label_lead < 0:
        track.label, track.label_lead = label, -track.label_lead


@compiled
def count_outcomes(tracks: Array, observations: Array, matches: Array, dt: float) -> None:
    """Record this frame's hit or miss in every track."""
    for n in range(len(tracks)):
        track = tracks[n]
        track.observation, track.sight = matches[n], UNTESTED
        if matches[n] >= 0:
            count_hit(track, observations[matches[n]])
        else:
            track.frames += 1
            track.misses += 1
            track.time_unseen += dt
            track.time_lost += dt
            track.row = -1
            track.recent_hits *= 1 - _RECENT


@compiled
def describe_evidence(track: Record, inputs: Array) -> None:
    """Fill in the first inputs of an existence model, in the order of EVIDENCE."""
    values = (
        track.logit,
        track.mean_logit,
        track.best_logit,
        track.recent_logit,
        math.log(min(max(track.hits, 1), 40)),
        track.hits / track.frames,
        track.recent_hits,
        1.0 if track.misses else 0.0,
        math.sqrt(track.time_unseen),
        math.sqrt(track.last_gap),
        track.surprise,
        track.recent_surprise,
    )
    for i in range(_EVIDENCE):
        inputs[i] = values[i]


@compiled
def describe(track: Record, pose: Array, kind: Record, company: float) -> None:
    """Fill in the inputs of the existence model, in the order of INPUTS.

    `company` is how many others of its class are in sight: among a crowd, a weak detection of a
    person is more often right than on a motorway.
    """
    mean = track.mean
    dx, dy, dz = mean[X] - pose[0, 3], mean[Y] - pose[1, 3], mean[Z] - pose[2, 3]
    distance = math.sqrt(dx * dx + dy * dy) + 1e-6
    describe_evidence(track, track.inputs)
    values = (
        track.label_lead / track.votes,
        1.0 if kind.family == VEHICLE else 0.0,
        math.log1p(math.sqrt(mean[VX] ** 2 + mean[VY] ** 2)),
        math.log(track.covariance[X, X] + track.covariance[Y, Y]),
        math.log1p(distance),
        pose[0, 2] * dx + pose[1, 2] * dy + pose[2, 2] * dz - mean[HEIGHT] / 2,
        math.log1p(company),
    )
    for i in range(_INPUTS - _EVIDENCE):
        track.inputs[_EVIDENCE + i] = values[i]


@compiled
def evaluate(inputs: Array, network: Array, hidden: Array) -> float:
    """Return the logit of a network that is laid out as `Network.packed` describes."""
    count, width = len(inputs), network.shape[1] - 2
    for j in range(width):
        hidden[j] = network[count, j]
    for i in range(count):
        value = min(max(inputs[i], network[i, width]), network[i, width + 1])
        for j in range(width):
            hidden[j] += value * network[i, j]
    logit = network[count + 1, width]
    for j in range(width):
        logit += max(hidden[j], 0.0) * network[count + 1, j]
    return logit


@compiled
def judge_tracks(
    tracks: Array, pose: Array, of_vehicles: Array, of_others: Array, classes: Array
) -> Array:
    """Return the log odds that each track is real, by its detections alone."""
    logits = np.empty(len(tracks))
    hidden = np.empty(max(of_vehicles.shape[1], of_others.shape[1]))
    presence, in_sight = np.zeros(len(tracks)), np.zeros(len(classes))
    for n in range(len(tracks)):
        if not tracks[n].misses:
            presence[n] = 1 / (1 + math.exp(-tracks[n].recent_logit))
            in_sight[tracks[n].label] += presence[n]
    for n in range(len(tracks)):
        track = tracks[n]
        kind = classes[track.label]
        describe(track, pose, kind, in_sight[track.label] - presence[n])
        network = of_vehicles if kind.family == VEHICLE else of_others
        logits[n] = evaluate(track.inputs, network, hidden) if track.hits else UNSEEN_LOGIT
    return logits


@compiled
def believe(tracks: Array, logits: Array, dt: float, next_id: int, classes: Array) -> int:
    """Set every track's existence, and give new tracks identities. Returns the next free one."""
    for n in range(len(tracks)):
        track, odds = tracks[n], math.exp(min(logits[n], 50.0))
        if track.frames == 1:
            track.id, next_id = next_id, next_id + 1
        track.existence = odds / (1 + odds)
        if track.time_lost == 0:
            track.trust = logits[n]
            weight = min(max(dt / _LAST_SECONDS, 2 / (1 + track.hits)), 1.0)
            track.belief += weight * (track.existence - track.belief)
            for i in range(2):
                track.cruise[i] += weight * track.existence * (track.mean[VX + i] - track.cruise[i])
            margin = _CONFIRMING_ODDS if track.frames > 1 else _CONFIRMING_ODDS_AT_ONCE
            least = classes[track.label].min_existence
            track.confirmed |= odds * (1 - least) >= margin * least
    return next_id


@compiled
def evaluate_rows(rows: Array, network: Array) -> Array:
    """Return the logit of each row of inputs."""
    logits, hidden = np.empty(len(rows)), np.empty(network.shape[1] - 2)
    for n in range(len(rows)):
        logits[n] = evaluate(rows[n], network, hidden)
    return logits
