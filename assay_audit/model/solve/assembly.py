"""From routines that assign to variables, to a tape and the places of its registers."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from assay_audit.core.arrays import Floats, Ints
from assay_audit.model.graph import Graph
from assay_audit.model.solve.derivatives import Expansion, Scalars, spread
from assay_audit.model.solve.layout import MISSING, Blocks, Routines, Stage
from assay_audit.model.solve.tape import INSTRUCTION, Op
from assay_audit.model.symbols import Symbol

_Component = tuple[int, ...]
"""The random effects of a derivative, the later one first."""


class Listing:
    """Variables in the blocks of `Blocks`, and the routines of `Routines`.

    A variable is a leaf of the graph. It gets the derivatives that any assignment can give it.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.blocks: dict[str, list[int]] = defaultdict(list)
        self.stages: dict[int, Stage] = {}
        self.routines: dict[str, dict[int, int]] = defaultdict(dict)
        self.flows: list[tuple[int, int]] = []
        """Pairs of a node and a variable that takes its derivatives."""
        self.etas: list[tuple[int, int]] = []
        """The variable of each random effect, and that of its SD."""
        self.moving: list[int] = []
        """The variables that change within a step or an interval."""

    def symbol(self, node: int) -> Symbol:
        return Symbol(self.graph, node)

    def declare(self, block: str, leaves: Iterable[int], stage: Stage = Stage.CALL) -> list[Symbol]:
        fresh = list(leaves)
        self.blocks[block] += fresh
        self.stages |= dict.fromkeys(fresh, stage)
        return list(map(self.symbol, fresh))

    def variable(self, block: str, stage: Stage = Stage.CALL) -> Symbol:
        return self.declare(block, [self.graph.leaf((block, len(self.blocks[block])))], stage)[0]

    def twins(self, block: str, of: Sequence[Symbol], stage: Stage = Stage.CALL) -> list[Symbol]:
        """Variables with the same derivatives as others, so that the loop can copy between them."""
        found = [self.variable(block, stage) for _ in of]
        for twin, other in zip(found, of, strict=True):
            self.flows += [(twin.node, other.node), (other.node, twin.node)]
        return found

    def assign(self, routine: str, variables: Iterable[Symbol], values: Iterable[Symbol]) -> None:
        """A routine's assignments all happen at once."""
        pairs = {each.node: value.node for each, value in zip(variables, values, strict=True)}
        self.routines[routine] |= pairs
        self.flows += [(value, variable) for variable, value in pairs.items()]

    def dependence(self) -> list[int]:
        """For each node, a bit for each random effect that it depends on, and one if it moves."""
        marks = {eta: 1 << index for index, (eta, _) in enumerate(self.etas)}
        marks |= dict.fromkeys(self.moving, 1 << len(self.etas))
        return spread(self.graph, marks, self.flows)

    def has_derivatives(self, symbol: Symbol) -> bool:
        return self.dependence()[symbol.node] % (1 << len(self.etas)) > 0


@dataclass(frozen=True, eq=False)
class Assembled:
    """The queue lies last, and takes as many registers as a run gives it."""

    tape: NDArray[np.int32]
    starts: Blocks
    sizes: Blocks
    routines: Routines
    constants: Floats
    """The values of the first registers."""
    places: dict[str, tuple[Ints, Ints]]
    """For each register of the amounts and the outputs: its variable, and its jet component."""

    @cached_property
    def fields(self) -> dict[str, int]:
        """Its part of `layout.MACHINE`."""
        parts: dict[str, Blocks | Routines] = {
            "": self.starts,
            "size_": self.sizes,
            "do_": self.routines,
        }
        return {pre + name: x for pre, each in parts.items() for name, x in each._asdict().items()}


def assemble(listing: Listing, order: int) -> Assembled:
    """The tape of the routines, with derivatives up to this order."""
    return _Assembler(listing, order).assembled()


class _Assembler:
    def __init__(self, listing: Listing, order: int) -> None:
        self._listing, self._order, self._scalars = listing, order, Scalars()
        self._bits = listing.dependence()
        self._expansion = Expansion(listing.graph, self._scalars, list(map(bool, self._bits)))
        self._variables = {leaf: self._variable(leaf) for leaf in listing.stages}
        for index, (eta, sd) in enumerate(listing.etas):
            self._expansion.slopes[eta] = {index: self._expansion.values[sd]}
        roots = [node for routine in listing.routines.values() for node in routine.values()]
        self._expansion.expand(roots, order)
        self._registers = {
            each: index for index, each in enumerate(self._scalars.constants.values())
        }
        self._shared: list[set[int]] = [set() for _ in Stage]
        """By stage, the scalars that later stages read."""
        self._temporaries = 0

    def _variable(self, leaf: int) -> dict[_Component, int]:
        """Give a variable its scalars."""
        listing, expansion = self._listing, self._expansion
        bits = 0 if leaf in listing.blocks["etas"] else self._bits[leaf]
        etas = [index for index in reversed(range(len(listing.etas))) if bits >> index & 1]
        self._scalars.check_size(len(etas) ** self._order)
        found = {
            component: self._scalars.given(listing.stages[leaf])
            for order in range(self._order + 1)
            for component in combinations_with_replacement(etas, order)
        }
        expansion.values[leaf] = found[()]
        expansion.slopes[leaf] = {key[0]: each for key, each in found.items() if len(key) == 1}
        expansion.curvatures[leaf] = {(k[0], k[1]): v for k, v in found.items() if len(k) == 2}
        return found

    def _scalar(self, node: int, component: _Component) -> int:
        match component:
            case (i,):
                return self._expansion.slopes[node].get(i, 0)
            case (i, j):
                return self._expansion.curvatures[node].get((i, j), 0)
        return self._expansion.values[node]

    def assembled(self) -> Assembled:
        listing, registers = self._listing, self._registers
        starts, sizes = [], []
        for name in Blocks._fields:
            starts.append(len(registers))
            for leaf in listing.blocks[name]:
                for scalar in self._variables[leaf].values():
                    registers[scalar] = len(registers)
            sizes.append(len(registers) - starts[-1])
        parts = {name: self._routine(routine) for name, routine in listing.routines.items()}
        for stage in (Stage.STEP, Stage.SYSTEM, Stage.SUBJECT):
            own = parts.get(name := stage.name.lower(), [])
            parts[name] = self._instructions(self._shared[stage], stage, {}) + own
        tape: list[int] = []
        offsets = dict.fromkeys(Routines._fields, MISSING)
        for name, instructions in parts.items():
            offsets[name] = len(tape)
            tape += instructions
            tape += [Op.END] * INSTRUCTION
        words = np.array(tape, dtype=np.int32)
        starts[-1] = len(registers) + self._temporaries
        return Assembled(
            np.where(words < 0, len(registers) + ~words, words),
            Blocks(*starts),
            Blocks(*sizes),
            Routines(**offsets),
            np.array(list(self._scalars.constants)),
            {name: self._places(name) for name in ("amounts", "outputs")},
        )

    def _places(self, block: str) -> tuple[Ints, Ints]:
        size = len(self._listing.etas)
        found = [
            (index, _position(component, size))
            for index, leaf in enumerate(self._listing.blocks[block])
            for component in self._variables[leaf]
        ]
        variables, components = np.array(found, dtype=np.int64).reshape(-1, 2).T
        return variables, components

    def _routine(self, assignments: dict[int, int]) -> list[int]:
        moves = {
            target: self._scalar(node, component)
            for leaf, node in assignments.items()
            for component, target in self._variables[leaf].items()
        }
        moves = {target: source for target, source in moves.items() if target != source}
        for target, source in moves.items():
            if source in moves:  # It may be overwritten before its turn.
                moves[target] = self._scalars.apply(Op.COPY, source)
                self._scalars.stages[-1] = Stage.CALL
        return self._instructions(moves.values(), Stage.CALL, moves)

    def _slice(self, roots: Iterable[int], stage: Stage) -> tuple[list[int], set[int]]:
        """The operations of this stage that the roots need, the last one first; and all reads."""
        operations, stages = self._scalars.operations, self._scalars.stages
        seen = set(roots)
        pending, own = list(seen), []
        while pending:
            scalar = pending.pop()
            if (operation := operations[scalar]) is None:
                continue
            if stages[scalar] < stage:
                self._shared[stages[scalar]].add(scalar)
                self._registers.setdefault(scalar, len(self._registers))
                continue
            own.append(scalar)
            for operand in operation[1:]:
                if operand not in seen:
                    seen.add(operand)
                    pending.append(operand)
        return sorted(own, reverse=True), seen

    def _instructions(self, roots: Iterable[int], stage: Stage, moves: dict[int, int]) -> list[int]:
        """Written backwards, so that a scalar has a register from its last use to its making.

        Temporary registers are numbered -1, -2 and so on, until the others are counted.
        """
        own, read = self._slice(roots, stage)
        lasting, operations = self._registers, self._scalars.operations
        places = {scalar: lasting[scalar] for scalar in read if scalar in lasting}
        free: list[int] = []
        count = 0

        def place(scalar: int) -> int:
            nonlocal count
            if scalar not in places:
                count += not free
                places[scalar] = free.pop() if free else -count
            return places[scalar]

        backwards: list[int] = []
        for target, source in moves.items():
            if source in places or target in read:
                backwards += (0, 0, place(source), lasting[target], Op.COPY)
            else:
                places[source] = lasting[target]
        for scalar in own:
            code, a, b, c = operations[scalar]  # type: ignore[misc]
            if (target := places[scalar]) < 0:
                free.append(target)
            backwards += (place(c), place(b), place(a), target, code)
        self._temporaries = max(self._temporaries, count)
        return backwards[::-1]


def _position(component: _Component, size: int) -> int:
    """The index of a component in a `Jet`."""
    match component:
        case (i,):
            return 1 + i
        case (i, j):
            return 1 + size + i * (i + 1) // 2 + j
    return 0
