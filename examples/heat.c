/* Solves the heat equation on the unit square, and compares the result with the exact solution.
 *
 *   mpicc heat.c -o heat -lm
 *   mpiexec -n 4 ./heat [POINTS [STEPS]]
 *
 * The edges are held at zero and the plate starts as sin(pi x) sin(pi y), so it keeps that shape
 * and cools by exp(-2 pi^2 t). Each rank owns a band of rows and, at every step, swaps its outer
 * rows with its neighbours. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static const double kPi = 3.14159265358979323846;
/* The time step in units of the spacing squared. The scheme is stable up to 0.25. */
static const double kStep = 0.2;
enum { kMaxPoints = 30000, kMaxSteps = 100000000, kReports = 4 };

typedef struct {
  int points;    /* inner points along a side of the plate */
  int first_row; /* of the plate's inner rows, counted from 0 */
  int rows;
  int above, below; /* the neighbours' ranks */
  double *now, *next;
} Band;

/* Rows 0 and rows + 1 are the neighbours'; columns 0 and points + 1 are the plate's edges. */
static double* row(const Band* band, double* values, int index) {
  return values + (size_t)index * (size_t)(band->points + 2);
}

static double exact(const Band* band, int i, int j, double time) {
  const double spacing = 1.0 / (band->points + 1);
  return sin(kPi * (band->first_row + i) * spacing) * sin(kPi * j * spacing) *
         exp(-2 * kPi * kPi * time);
}

static Band make_band(int points, int rank, int ranks) {
  Band band;
  band.points = points;
  band.first_row = points * rank / ranks;
  band.rows = points * (rank + 1) / ranks - band.first_row;
  band.above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  band.below = rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL;
  const size_t size = (size_t)(band.rows + 2) * (size_t)(points + 2);
  band.now = calloc(size, sizeof(double));
  band.next = calloc(size, sizeof(double));
  if (band.now == NULL || band.next == NULL) {
    fprintf(stderr, "heat: out of memory\n");
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
  }
  for (int i = 1; i <= band.rows; ++i) {
    for (int j = 1; j <= points; ++j) row(&band, band.now, i)[j] = exact(&band, i, j, 0);
  }
  return band;
}

static void swap_outer_rows(const Band* band) {
  const int width = band->points + 2;
  MPI_Request requests[4];
  MPI_Status statuses[4];
  MPI_Irecv(row(band, band->now, 0), width, MPI_DOUBLE, band->above, 0, MPI_COMM_WORLD,
            &requests[0]);
  MPI_Irecv(row(band, band->now, band->rows + 1), width, MPI_DOUBLE, band->below, 0, MPI_COMM_WORLD,
            &requests[1]);
  MPI_Isend(row(band, band->now, 1), width, MPI_DOUBLE, band->above, 0, MPI_COMM_WORLD,
            &requests[2]);
  MPI_Isend(row(band, band->now, band->rows), width, MPI_DOUBLE, band->below, 0, MPI_COMM_WORLD,
            &requests[3]);
  MPI_Waitall(4, requests, statuses);
}

/* Returns the sum of the squares of this band's changes. */
static double advance(Band* band) {
  double squares = 0;
  swap_outer_rows(band);
  for (int i = 1; i <= band->rows; ++i) {
    const double* up = row(band, band->now, i - 1);
    const double* here = row(band, band->now, i);
    const double* down = row(band, band->now, i + 1);
    double* next = row(band, band->next, i);
    for (int j = 1; j <= band->points; ++j) {
      const double change = kStep * (up[j] + down[j] + here[j - 1] + here[j + 1] - 4 * here[j]);
      next[j] = here[j] + change;
      squares += change * change;
    }
  }
  double* old = band->now;
  band->now = band->next;
  band->next = old;
  return squares;
}

static double largest_error(const Band* band, double time) {
  double error = 0;
  for (int i = 1; i <= band->rows; ++i) {
    for (int j = 1; j <= band->points; ++j) {
      error = fmax(error, fabs(row(band, band->now, i)[j] - exact(band, i, j, time)));
    }
  }
  MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return error;
}

static int solve(int points, int steps, int rank, int ranks) {
  const double spacing = 1.0 / (points + 1);
  const double start = MPI_Wtime();
  Band band = make_band(points, rank, ranks);
  if (rank == 0) printf("Heat on %d x %d points, %d ranks\n", points, points, ranks);
  for (int step = 1; step <= steps; ++step) {
    double squares = advance(&band);
    if ((steps - step) % ((steps + kReports - 1) / kReports) != 0) continue;
    MPI_Allreduce(MPI_IN_PLACE, &squares, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("  step %4d  residual %.6e\n", step, sqrt(squares) * spacing);
  }
  const double error = largest_error(&band, steps * kStep * spacing * spacing);
  /* The scheme is of second order. */
  const int right = error < spacing * spacing;
  if (rank == 0) {
    printf("Largest error against the exact solution: %.2e (%s), in %.2f s\n", error,
           right ? "correct" : "WRONG", MPI_Wtime() - start);
  }
  free(band.now);
  free(band.next);
  return right ? 0 : 1;
}

/* Returns 0 unless `text` is a number from 1 to `limit`. */
static int parse(const char* text, int limit) {
  char* end = NULL;
  const long number = strtol(text, &end, 10);
  return *end == '\0' && number >= 1 && number <= limit ? (int)number : 0;
}

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  int status = 2;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int points = argc > 1 ? parse(argv[1], kMaxPoints) : (ranks > 128 ? ranks : 128);
  const int steps = argc > 2 ? parse(argv[2], kMaxSteps) : 400;
  if (argc <= 3 && points >= ranks && steps > 0) {
    status = solve(points, steps, rank, ranks);
  } else if (rank == 0) {
    fprintf(stderr, "usage: heat [POINTS (%d to %d) [STEPS (1 to %d)]]\n", ranks, kMaxPoints,
            kMaxSteps);
  }
  MPI_Finalize();
  return status;
}
