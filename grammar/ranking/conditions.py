"""Elementary ranking conditions as bit sets, with consistency and entailment tests.

A condition is a pair of constraint masks (W, L): some constraint of W must dominate every
constraint of L. A subset of the conditions is a mask over their indices.
"""

from collections.abc import Iterable

import numpy as np

from phonlang.grammar.arrays import Floats, pack_masks, unpack_masks

type Condition = tuple[int, int]


def create_conditions(differences: Floats) -> list[Condition]:
    """Convert `differences` [pair, K], each loser's violations minus its winner's."""
    return list(zip(pack_masks(differences > 0), pack_masks(differences < 0), strict=True))


class ConditionSet:
    """Distinct conditions, indexed by constraint. `step_count` measures the work of all tests."""

    def __init__(self, constraint_count: int, conditions: Iterable[Condition] = ()) -> None:
        self.constraint_count = constraint_count
        self.indices = {item: index for index, item in enumerate(dict.fromkeys(conditions))}
        self.step_count = 0
        # For each constraint, the conditions in which it is a W, and those in which it is an L.
        self._w_masks = self._transpose_masks([w_mask for w_mask, _ in self.indices])
        self._l_masks = self._transpose_masks([l_mask for _, l_mask in self.indices])

    def _transpose_masks(self, masks: list[int]) -> list[int]:
        return pack_masks(unpack_masks(masks, self.constraint_count).T)

    @property
    def full_subset(self) -> int:
        return (1 << len(self.indices)) - 1

    def add_condition(self, condition: Condition) -> None:
        bit = 1 << self.indices.setdefault(condition, len(self.indices))
        for constraint in range(self.constraint_count):
            self._w_masks[constraint] |= bit * (condition[0] >> constraint & 1)
            self._l_masks[constraint] |= bit * (condition[1] >> constraint & 1)

    def create_subset(self, conditions: Iterable[Condition]) -> int:
        is_member = np.zeros((1, len(self.indices)), bool)
        is_member[0, [self.indices[condition] for condition in conditions]] = True
        return pack_masks(is_member)[0]

    def find_dominated(self, higher: int, subset: int) -> int:
        """Return the constraints that no ranking satisfying `subset` puts above all of `higher`.

        They are those that Recursive Constraint Demotion cannot rank while `higher` is withheld.
        With `higher` = 0, the result is 0 if and only if `subset` is consistent.
        """
        unranked = [k for k in range(self.constraint_count) if not higher >> k & 1]
        # A bitwise operation on 5,000 conditions costs about as much as one loop iteration.
        step_size = 1 + len(self.indices) // 5_000
        while True:
            self.step_count += (len(unranked) + 4) * step_size
            remaining = []
            for constraint in unranked:
                if subset & self._l_masks[constraint]:
                    remaining.append(constraint)
                else:
                    subset ^= subset & self._w_masks[constraint]
            if len(remaining) in (0, len(unranked)):
                return sum(1 << constraint for constraint in remaining)
            unranked = remaining
