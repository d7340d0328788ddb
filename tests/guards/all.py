"""Every guard, by the group that it is printed in."""
from guards import broken_sentry, faults, floods, gofer, hostile_guest, saved_files

GROUPS = {
    "hostile guest": hostile_guest.GUARDS,
    "broken Sentry": broken_sentry.GUARDS,
    "Gofer": gofer.GUARDS,
    "saved files": saved_files.GUARDS,
    "floods": floods.GUARDS,
    "faults": faults.GUARDS,
}
