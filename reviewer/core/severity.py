"""These names have moved to `finding.py`."""

from reviewer.core.finding import SEVERITIES as SEVERITIES
from reviewer.core.finding import Severity as Severity
from reviewer.core.finding import at_least as at_least
