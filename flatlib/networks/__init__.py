"""Build and train small ReLU networks, one for each seed."""

from .architectures import ARCHITECTURES, network
from .batched import MOST_INPUTS
from .cohort import MOST_SEEDS, Trained, build, initial_network, train_cohort
from .settings import NO_ERRORS, OPTIMISERS, Training
