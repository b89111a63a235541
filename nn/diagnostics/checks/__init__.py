"""One check for each kind of fault. Each yields a finding, or nothing."""

from nn.diagnostics.checks import flow, numbers, wiring
from nn.diagnostics.probing import Probe
from nn.diagnostics.report import Finding

_ALWAYS = (
    numbers.non_finite,
    wiring.layer_made_in_forward,
    wiring.unused_parameters,
    wiring.double_softmax,
    wiring.relu_on_logits,
    wiring.missing_activation,
    numbers.unscaled_inputs,
    flow.identical_units,
    flow.dead_units,
)
# Training makes weights large and decisions sharp. In a network that fits, that is no fault.
_UNTIL_IT_FITS = (
    numbers.unscaled_targets,
    flow.saturated_units,
    flow.vanishing_gradients,
    flow.exploding_gradients,
    flow.overconfident_start,
)


def examine(seen: Probe) -> list[Finding]:
    checks = _ALWAYS if seen.fits else _ALWAYS + _UNTIL_IT_FITS
    return [finding for check in checks for finding in check(seen)]
