//! Speaks to the proxy, or to a relay in front of it.
