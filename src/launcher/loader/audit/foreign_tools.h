// The programs that other MPIs bring to describe themselves and to compile. They reach into their
// own libraries and never join a job, so they keep those libraries.
#pragma once

// NOLINTBEGIN(modernize-*): this is C as well

static const char* const kForeignTools[] = {"mpichversion", "mpiname", "impi_info"};

// Open MPI's have many names, but each calls one of these.
static const char* const kCallsOfForeignTools[] = {"opal_init_util", "orte_submit_init",
                                                   "orte_daemon"};

// NOLINTEND(modernize-*)
