"""Random histories, checked against a tally that shares no code with the registry."""

import random
from collections import Counter, defaultdict

import pytest
from support.registry import draw, offered, unlock

from evalgap.registry import versions
from evalgap.registry.store import Registry
from evalgap.sealing.identity import Identity
from evalgap.spec.errors import RuleError

SIZE, USES, FACTOR = 2, 3, 3


class History:
    def __init__(self, root, rng):
        self.root, self.rng, self.number = root, rng, 100
        self.probes = {f"sum-{number}": offered(number).probe for number in range(6)}
        self.releases = defaultdict(list)
        self.retired, self.held, self.exposed = set(), set(), set()
        self.audits = []

    def holder(self):
        return Registry.at(self.root).keyholder()

    def fresh(self, **fields):
        self.number += 1
        return offered(self.number, **fields)

    def any_probe(self):
        return self.rng.choice(sorted(self.probes))

    def add(self):
        entry = self.fresh()
        unlock(self.root).add([entry])
        self.probes[entry.probe.id] = entry.probe

    def edit(self):
        name, holder = self.any_probe(), self.holder()
        if self.rng.random() < 0.5:
            self.probes[name] = self.fresh(id=name).probe
            self.exposed.discard(name)
        else:
            self.probes[name] = self.probes[name].model_copy(
                update={"gold": self.fresh().probe.gold}
            )
        versions.edit(holder, holder.pools().versions[name][-1].header, self.probes[name])

    def retire(self):
        name = self.any_probe()
        versions.retire(self.holder(), [name])
        self.retired.add(name)

    def hold(self):
        name = self.any_probe()
        if name in self.retired or self.releases[name]:
            with pytest.raises(RuleError):
                unlock(self.root).hold([name])
        else:
            unlock(self.root).hold([name])
            self.held.add(name)

    def revoke(self):
        holder = self.holder()
        holder.grant("ci", str(Identity.generate().public))
        holder.revoke("ci")
        self.exposed = set(self.probes)

    def draw(self):
        release, self.number = f"r{self.rng.randrange(6)}", self.number + 1
        usable = self.probes.keys() - self.retired - self.held
        live = {name for name in usable if len(self.releases[name]) < USES}
        allowed = {name for name in live if release not in self.releases[name]}
        if len(live) < FACTOR * SIZE or len(allowed) < SIZE:
            with pytest.raises(RuleError):
                draw(self.root, release, seed=self.number)
            return
        drawn = draw(self.root, release, seed=self.number)
        names = [pin.id for pin in drawn.probes]
        assert len(set(names)) == SIZE and set(names) <= allowed
        for name in names:
            self.releases[name].append(release)
        self.audits.append((release, self.number, drawn, [self.probes[name] for name in names]))

    def check_standing(self):
        found = {
            facts.id: (facts.uses, facts.status == "retired", facts.held_out, facts.exposed)
            for facts in Registry.at(self.root).facts()
        }
        sets = self.retired, self.held, self.exposed
        assert found == {n: (len(self.releases[n]), *(n in s for s in sets)) for n in self.probes}

    def check_audits(self):
        assert Registry.at(self.root).verify() == []
        for release, seed, drawn, probes in self.audits:
            assert draw(self.root, release, seed=seed) == drawn
            opened = unlock(self.root).open_draw(drawn)
            assert [probe.model_copy(update={"reviewed_on": None}) for probe in opened] == probes


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_changes_keeps_the_rules_and_every_earlier_audit(root, seed):
    rng = random.Random(seed)
    history = History(root, rng)
    steps = list(Counter(add=4, edit=5, draw=17, retire=1, hold=1, revoke=2).elements())
    rng.shuffle(steps)
    for step in steps:
        getattr(history, step)()
        history.check_standing()
    history.check_audits()
    assert history.audits
