"""The rankings that winner–loser pairs entail, and small sets of pairs that prove them.

A `Dominance` holds in a total ranking if some constraint of `higher` is above `lower`. The rankings
that satisfy a set of pairs form an antimatroid, so one set of dominances with minimal disjunctions
and no redundant member describes them exactly.
"""

from collections.abc import Sequence
from functools import cached_property
from heapq import nsmallest
from typing import NamedTuple

from phonlang.grammar.arrays import list_set_bits
from phonlang.grammar.ranking.conditions import Condition, ConditionSet

# The number of partial proofs kept at each length, and of conditions tried for each constraint.
_BEAM_WIDTH = 24


class Dominance(NamedTuple):
    """`higher` is a mask of constraints, and `lower` is the index of one."""

    higher: int
    lower: int


class Entailments:
    """What holds under every one of `cases`, each of which is a consistent list of conditions."""

    def __init__(self, constraint_count: int, cases: Sequence[Sequence[Condition]]) -> None:
        self.constraint_count = constraint_count
        self._conditions = ConditionSet(
            constraint_count, (condition for case in cases for condition in case if condition[1])
        )
        self._cases = [[*dict.fromkeys(item for item in case if item[1])] for case in cases]
        self._subsets = list(map(self._conditions.create_subset, self._cases))
        self._proof_steps: dict[tuple[int, int], dict[int, list[Condition]]] = {}

    def _is_entailed(self, higher: int, lower: int, subsets: Sequence[int]) -> bool:
        return all(self._conditions.find_dominated(higher, s) >> lower & 1 for s in subsets)

    @cached_property
    def dominated_masks(self) -> list[int]:
        """For each constraint, the constraints that it dominates in every consistent ranking."""
        masks = [-1] * self.constraint_count
        for subset in self._subsets:
            for constraint, mask in enumerate(masks):
                if mask:
                    masks[constraint] &= self._conditions.find_dominated(1 << constraint, subset)
        return masks

    def list_dominances(self, transitive: bool) -> list[Dominance]:
        """Return the dominances of one constraint; without `transitive`, only the Hasse edges."""
        dominances = []
        for constraint, mask in enumerate(self.dominated_masks):
            for lower in [] if transitive else list_set_bits(mask):
                mask &= ~self.dominated_masks[lower]
            dominances += [Dominance(1 << constraint, lower) for lower in list_set_bits(mask)]
        return dominances

    @cached_property
    def disjunctions(self) -> list[Dominance]:
        """The minimal disjunctive dominances that follow from no other dominances.

        With one case, these and `list_dominances` are equivalent to its conditions. With several,
        each holds in every case, but no set of dominances need be equivalent to the cases.
        """
        simple = self.list_dominances(transitive=False)
        basis = ConditionSet(self.constraint_count, ((high, 1 << low) for high, low in simple))
        for w_mask, l_mask in sorted(
            self._conditions.indices, key=lambda item: item[0].bit_count()
        ):
            for lower in list_set_bits(l_mask & ~basis.find_dominated(w_mask, basis.full_subset)):
                if higher := self._minimize_disjunction(w_mask, lower):
                    basis.add_condition((higher, 1 << lower))
        subset, disjunctions = basis.full_subset, []
        for (higher, l_mask), index in reversed(basis.indices.items()):
            if index < len(simple):
                break
            if basis.find_dominated(higher, subset ^ 1 << index) & l_mask:
                subset ^= 1 << index
            else:
                disjunctions.append(Dominance(higher, l_mask.bit_length() - 1))
        return sorted(disjunctions)

    @cached_property
    def _never_highest(self) -> int:
        """The constraints that are an L of some condition in every case."""
        mask = -1
        for case in self._cases:
            case_mask = 0
            for _, l_mask in case:
                case_mask |= l_mask
            mask &= case_mask
        return mask

    def _minimize_disjunction(self, w_mask: int, lower: int) -> int:
        """Return a minimal set that dominates `lower` in every case, or 0 if there is none.

        It is a subset of `w_mask` if that is possible.
        """
        if not self._never_highest >> lower & 1:
            return 0
        higher = w_mask
        if not self._is_entailed(higher, lower, self._subsets):
            higher = (1 << self.constraint_count) - 1 ^ 1 << lower
        for constraint in [*list_set_bits(higher & ~w_mask), *list_set_bits(w_mask)]:
            if self._is_entailed(higher ^ 1 << constraint, lower, self._subsets):
                higher ^= 1 << constraint
        return higher

    def find_proof(self, dominance: Dominance, case_index: int) -> list[Condition]:
        """Return conditions of a case that entail `dominance`, of which none can be removed.

        In a proof, `lower` is an L of some condition, and so is each W that is not in `higher`. A
        beam search adds one condition at a time, so the proof is a smallest one unless the beam is
        full. A proof by one condition is always found.
        """
        higher, lower = dominance
        steps = self._get_proof_steps(higher, case_index)
        # Maps (constraints that still need an L, constraints that need none) to the conditions.
        beam: dict[tuple[int, int], list[Condition]] = {(1 << lower, higher): []}
        while all(open_mask for open_mask, _ in beam):
            successors: dict[tuple[int, int], list[Condition]] = {}
            for (open_mask, closed_mask), proof in beam.items():
                for w_mask, l_mask in steps[open_mask.bit_length() - 1]:
                    closed = closed_mask | l_mask
                    key = (open_mask | w_mask) & ~closed, closed
                    successors.setdefault(key, [*proof, (w_mask, l_mask)])
            best_keys = nsmallest(_BEAM_WIDTH, successors, key=lambda key: key[0].bit_count())
            beam = {key: successors[key] for key in best_keys}
        proof = next(iter(beam.values()))
        for condition in proof[::-1]:
            reduced_proof = [other for other in proof if other != condition]
            subset = sum(1 << self._conditions.indices[other] for other in reduced_proof)
            if self._is_entailed(higher, lower, [subset]):
                proof = reduced_proof
        return proof[::-1]

    def _get_proof_steps(self, higher: int, case_index: int) -> dict[int, list[Condition]]:
        """Map each constraint below `higher` to the simplest usable conditions with it as an L."""
        if (higher, case_index) not in self._proof_steps:
            dominated = self._conditions.find_dominated(higher, self._subsets[case_index])
            excluded = ~(higher | dominated)
            usable = [item for item in self._cases[case_index] if not item[0] & excluded]
            usable.sort(key=lambda item: ((item[0] & ~higher).bit_count(), item[0].bit_count()))
            self._proof_steps[higher, case_index] = {
                constraint: [item for item in usable if item[1] >> constraint & 1][:_BEAM_WIDTH]
                for constraint in list_set_bits(dominated)
            }
        return self._proof_steps[higher, case_index]
