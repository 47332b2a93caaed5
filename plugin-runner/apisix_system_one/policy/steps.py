"""The policy's steps, in the order in which they run. docs/configuration.md follows this list."""

from .affinity import Affinity
from .capabilities import Capabilities
from .cooldown import Cooldown
from .cost_preference import CostPreference
from .fallback import Fallback
from .latency import Latency
from .only import Only
from .pinning import Pinning
from .prefer import Prefer
from .private import Private
from .quality import Quality
from .replicas import Replicas
from .rests import Rests
from .state import State
from .step import Step
from .sticky import Sticky
from .threshold import Threshold
from .tiers import Tiers
from .top_k import TopK

STEPS: tuple[type[Step], ...] = (
    # Which instances may, and can, take the request?
    Tiers,
    Only,
    Pinning,  # it also leads the plan
    Capabilities,
    # Is the first instance settled without a ranking?
    State,
    Prefer,
    Sticky,
    Affinity,
    Private,
    # Which does the ranking pick?
    Threshold,
    CostPreference,
    TopK,
    Quality,  # in place of the three above
    # In which order does the gateway try them?
    Fallback,
    Replicas,
    Latency,
    Rests,
    Cooldown,
)
