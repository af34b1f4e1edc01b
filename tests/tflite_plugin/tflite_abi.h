/* The binary interface between a TFLite runtime and a delegate, on 64-bit machines: only the parts that the stand-ins
 * use. No wheel ships the real header. */
#pragma once
#include <stddef.h>
#include <stdint.h>

enum { OK = 0, FAILED = 1 };
enum { FLOAT32 = 1 };
enum { ALLOW_DYNAMIC_TENSORS = 1 };

typedef struct {
  int size;
  int data[];
} Ints;

typedef struct {
  int type;
  void *data;
  Ints *dims;
  float scale;
  int32_t zero_point;
  int allocation_type;
  size_t bytes;
  void *unused[8];
} Tensor;

typedef struct {
  Ints *inputs, *outputs, *intermediates, *temporaries;
  void *user_data, *builtin_data;
  const char *custom_data;
  int custom_size;
} Node;

typedef struct Context Context;
typedef struct Delegate Delegate;

typedef struct {
  void *(*init)(Context *, const char *, size_t);
  void (*free)(Context *, void *);
  int (*prepare)(Context *, Node *);
  int (*invoke)(Context *, Node *);
  void *profiling_string;
  int32_t builtin_code;
  const char *custom_name;
  int version;
  void *later_fields[8];
} Registration;

struct Context {
  size_t tensor_count;
  int (*get_execution_plan)(Context *, Ints **);
  Tensor *tensors;
  void *implementation, *resize_tensor;
  void (*report_error)(Context *, const char *, ...);
  void *add_tensors;
  int (*get_node)(Context *, int, Node **, Registration **);
  int (*replace_nodes)(Context *, Registration, const Ints *, Delegate *);
};

struct Delegate {
  void *data;
  int (*prepare)(Context *, Delegate *);
  void *buffer_functions[3];
  int64_t flags;
  void *later_fields[4];
};

typedef struct {
  Delegate *delegate;
  Ints *nodes, *inputs, *outputs;
} DelegateParams;

/* Gives each node that `wanted` accepts to a kernel of its own. */
static int claim_nodes(Context *context, Delegate *delegate, Registration kernel,
                       int (*wanted)(Context *, Node *, Registration *)) {
  Ints *plan;
  if (context->get_execution_plan(context, &plan) != OK) return FAILED;
  int claimed[plan->size + 1], count = 0;
  for (int i = 0; i < plan->size; i++) {
    Node *node;
    Registration *registration;
    context->get_node(context, plan->data[i], &node, &registration);
    if (wanted(context, node, registration)) claimed[count++] = plan->data[i];
  }
  for (int i = 0; i < count; i++) {
    int one[] = {1, claimed[i]};
    if (context->replace_nodes(context, kernel, (Ints *)one, delegate) != OK) return FAILED;
  }
  return OK;
}

/* The node that a kernel stands for, from the argument of its `init`. */
static inline Node *replaced_node(Context *context, const char *params) {
  Node *node;
  Registration *registration;
  context->get_node(context, ((const DelegateParams *)params)->nodes->data[0], &node, &registration);
  return node;
}
