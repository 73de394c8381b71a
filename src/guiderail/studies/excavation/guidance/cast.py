"""An arm's delegator and operator, from who plays each role."""

from guiderail.studies.excavation.guidance import states
from guiderail.studies.excavation.guidance.guides import Guide, Pair, Rule
from guiderail.studies.excavation.guidance.states import Following, State, Table
from guiderail.studies.excavation.settings import Cast, Player


def states_of(cast: Cast, player: Player) -> list[State]:
    """Those of the roles that it plays."""
    offers = cast.offers if cast.delegator == player else ()
    return [*states.progresses(offers), *(states.OUTLOOKS if cast.operator == player else ())]


def guide_for(cast: Cast, table: Table, writing: Guide | None) -> Guide:
    """`writing` is a model that is asked at each moment, or its control. Others follow `table`."""

    def playing(player: Player | None) -> Guide:
        if player is None:
            return Rule()
        return writing if writing and player == "model" else Following(table)

    return Pair(playing(cast.delegator), playing(cast.operator))
