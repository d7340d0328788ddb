"""What keeps the files that a Sentry sends for `cp` and `--keep` inside their destination."""
from guards.guard import Source, guard

SAVER, FOLDER = Source("oci/transfer/saver.c"), Source("oci/transfer/folder.c")
STREAM = Source("sentry/transfer/stream.c")

LIES = "test_copy.py::test_a_lying_sentry_makes_nothing_outside"
OUTWARD = "test_copy.py::test_what_could_lead_outside_is_left_out_and_named"

GUARDS = [
    guard("a path stays below the destination", LIES,
          STREAM.never("is_dots(path, length)"), FOLDER.remove("RESOLVE_BENEATH |")),
    guard("a path's depth is bounded", LIES, STREAM.never("stream_depth(path) > STREAM_DEPTH_MAX")),
    guard("no link in the destination is followed", LIES, FOLDER.remove("| RESOLVE_NO_SYMLINKS")),
    guard("the sum of the sizes is bounded", LIES, SAVER.never("saver->size > saver->saving.bytes_max")),
    guard("a file has no more data than its size", LIES, SAVER.never("payload->size > saver->size - saver->written")),
    guard("no set-id bit is saved", "test_copy.py::test_bytes_modes_and_times_cross_but_no_set_id_bit",
          SAVER.change("entry->mode & ACCESSPERMS", "entry->mode & ALLPERMS")),
    guard("no link that leads out is saved", OUTWARD,
          SAVER.always("stays_inside(entry->path, entry->target)"), SAVER.change("remove_outward_links(&saver);", ";")),
    guard("no saved link leads out through an older one",
          "do/test_changes.py::test_no_kept_link_leads_out_through_one_that_was_there",
          SAVER.change("remove_outward_links(&saver);", ";")),
]
