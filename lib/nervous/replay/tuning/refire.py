"""Would these settings still cut or restart on an incident that a person marked wrong?"""

from nervous.common.errors import NervousError
from nervous.reflex.core.memory import Hold
from nervous.reflex.core.policy import HEALTHY, Policy
from nervous.reflex.store.database import Store
from nervous.reflex.store.history import History
from nervous.reflex.store.incidents import Incident
from nervous.replay.tuning.record import FOR_EVER, STAMP_LAG_S
from nervous.replay.tuning.rerun import Rerun, lead_in_s


def still_fires(store: Store, policy: Policy, incident: Incident) -> bool:
    """Whether the policy would cut or restart on the incident's readings. NervousError if those are not stored."""
    if incident.requested:
        return False  # a person asked for it, so no setting is to blame
    if incident.state in HEALTHY:
        return False  # release 2 cut a connection that may have been idle, which no setting does now
    since, until = incident.opened_at - STAMP_LAG_S, incident.closed_at or FOR_EVER
    rerun = Rerun(policy)
    fires = found = False
    with store.view():
        for block in History(store).blocks(incident.daemon, since - lead_in_s(policy), until):
            for record, memory, _ in rerun.through(block):
                if record.state in HEALTHY and record.at < incident.opened_at:
                    fires = found = False  # whatever came before this was another incident
                elif since <= record.at <= until and record.state not in HEALTHY:
                    found = True
                    fires = fires or memory.case.hold is Hold.SHADOW
    if not found:
        raise NervousError(
            f"The readings of incident {incident.id} are not in the store, so no replay can show that it would not"
            f" recur. Once you are sure of the settings, `nervous review {incident.id} right` lifts the block."
        )
    return fires
