/* Types of about `count` doubles, whose shapes are drawn. Beside each goes a map of the bytes that
 * it covers, made without MPI, by which its data and its gaps are checked. */
#include <math.h>
#include <stddef.h>
#include <string.h>

#include "workloads.h"

struct Shape {
  MPI_Datatype type;
  long bytes;
  char* covered;
};

static struct Shape new_shape(long doubles) {
  return (struct Shape){MPI_DATATYPE_NULL, doubles * (long)sizeof(double),
                        (char*)new_doubles(doubles)};
}

static void cover(struct Shape* shape, long first_double, int doubles) {
  memset(shape->covered + first_double * sizeof(double), 1, doubles * sizeof(double));
}

static unsigned char pattern(int sender, long byte) { return (byte + sender) % 251 + 1; }

static void rally(const double* out, double* in, MPI_Datatype type) {
  if (rank == 0) MPI_Send(out, 1, type, right, 0, MPI_COMM_WORLD);
  MPI_Recv(in, 1, type, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank != 0) MPI_Send(out, 1, type, right, 0, MPI_COMM_WORLD);
}

static void shift(const double* out, double* in, MPI_Datatype type) {
  MPI_Sendrecv(out, 1, type, right, 0, in, 1, type, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Every shape begins with a double, which is all that a timed call touches. */
static void run(struct Shape shape, void (*move)(const double*, double*, MPI_Datatype)) {
  const long doubles = shape.bytes / (long)sizeof(double);
  double *out = new_doubles(doubles), *in = new_doubles(doubles);
  MPI_Type_commit(&shape.type);
  while (again() && !is_thorough()) {
    out[0] = (double)value_of(rank, 0);
    move(out, in, shape.type);
    expect(in[0], (double)value_of(left, 0));
  }
  for (long i = 0; i < shape.bytes; ++i) ((unsigned char*)out)[i] = pattern(rank, i);
  move(out, in, shape.type);
  for (long i = 0; i < shape.bytes; ++i)
    expect(((unsigned char*)in)[i], shape.covered[i] ? pattern(left, i) : 0);
  MPI_Type_free(&shape.type);
}

static struct Shape strided(int length, int stride) {
  const int blocks = (count + length - 1) / length;
  struct Shape shape = new_shape((long)blocks * stride);
  for (long i = 0; i < blocks; ++i) cover(&shape, i * stride, length);
  MPI_Type_vector(blocks, length, stride, MPI_DOUBLE, &shape.type);
  return shape;
}

static void every_other(void) {
  set_operations(ranks);
  run(strided(1, 2), rally);
}

static void vector(void) {
  const int length = draw(1, 5), gap = draw(2, 9);
  run(strided(length, length + gap), shift);
}

/* Two layers of a grid, across its fastest axis. */
static void face(void) {
  const int side = (int)ceil(sqrt(count / 2.0));
  const int grid[] = {side + 2, side + 2, draw(9, 24)}, layers[] = {side, side, 2}, corner[3] = {0};
  struct Shape shape = new_shape((long)grid[0] * grid[1] * grid[2]);
  for (long x = 0; x < side; ++x) {
    for (long y = 0; y < side; ++y) cover(&shape, (x * grid[1] + y) * grid[2], layers[2]);
  }
  MPI_Type_create_subarray(3, grid, layers, corner, MPI_ORDER_C, MPI_DOUBLE, &shape.type);
  run(shape, shift);
}

/* Runs and gaps of all lengths, as at the border of an unstructured mesh. */
static void indexed(void) {
  enum { kLongestRun = 5, kLongestGap = 8 };
  int *lengths = (int*)new_doubles(count), *starts = (int*)new_doubles(count);
  int runs = 0, end = 0;
  for (int taken = 0; taken < count; taken += lengths[runs++]) {
    starts[runs] = end;
    lengths[runs] = draw(1, kLongestRun);
    end += lengths[runs] + draw(1, kLongestGap);
  }
  struct Shape shape = new_shape(end);
  for (int i = 0; i < runs; ++i) cover(&shape, starts[i], lengths[i]);
  MPI_Type_indexed(runs, lengths, starts, MPI_DOUBLE, &shape.type);
  run(shape, shift);
}

/* What travels of each of an array of particles, which may have more fields after these. */
static void particles(void) {
  struct Particle {
    double position[3], force[3];
    int number, cell;
    char species;
    float charge, mass;
  };
  enum { kFields = 4, kDoublesSent = 5 };
  const MPI_Aint offsets[] = {offsetof(struct Particle, position),
                              offsetof(struct Particle, number), offsetof(struct Particle, species),
                              offsetof(struct Particle, charge)};
  const MPI_Datatype types[] = {MPI_DOUBLE, MPI_INT, MPI_CHAR, MPI_FLOAT};
  const int lengths[] = {3, 1, 1, 2};
  const size_t units[] = {sizeof(double), sizeof(int), sizeof(char), sizeof(float)};
  const int number = (count + kDoublesSent - 1) / kDoublesSent;
  const long pitch = (long)(sizeof(struct Particle) + draw(0, 5) * sizeof(double));
  struct Shape shape = new_shape(number * pitch / (long)sizeof(double));
  for (long i = 0; i < number; ++i) {
    for (int field = 0; field < kFields; ++field)
      memset(shape.covered + i * pitch + offsets[field], 1, lengths[field] * units[field]);
  }
  MPI_Datatype fields, particle;
  MPI_Type_create_struct(kFields, lengths, offsets, types, &fields);
  MPI_Type_create_resized(fields, 0, pitch, &particle);
  MPI_Type_contiguous(number, particle, &shape.type);
  MPI_Type_free(&particle);
  MPI_Type_free(&fields);
  run(shape, shift);
}

const struct Workload kDatatypes[] = {
    {"type.every-other", every_other}, {"type.vector", vector},    {"type.face", face},
    {"type.indexed", indexed},         {"type.struct", particles}, {NULL, NULL},
};
