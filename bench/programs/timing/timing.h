/* Times cases in the same way for any MPI and any language. bench/contest.py reads the output. */
#pragma once

#include <stdbool.h>

/* Collective, after MPI_Init. */
void start_timing(void);

/* Says whether the name begins with one of the words of $BENCH_CASES, or that is not set. If so,
 * the batches that follow are this case's. */
bool begin_case(const char* name);

/* For a case whose every call stands for several operations. */
void set_operations(int per_call);

/* Collective. Ends the batch that is under way, and says how many calls the next must make, or 0
 * when the case is done. A batch that counts is printed as its name, the microseconds of an
 * operation, and the line times before and after. */
long next_batch(void);

/* Ends the job if a case has delivered a wrong value. */
void expect(double got, double wanted);
