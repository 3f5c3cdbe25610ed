/* A delegate for LiteRT that takes the nodes in its option `nodes`, and computes nothing. It appends each region's
   members to the file in its option `record`. The structures are the beginnings of those in LiteRT's stable C interface. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { int size, data[4096]; } Indices;
typedef struct { void *delegate; Indices *members; } Region;
typedef struct { void *init, *free, *prepare, *invoke, *describe; int32_t code; const char *name; void *rest[8]; } Kernel;
typedef struct Context { void *before[8]; int (*replace)(struct Context *, Kernel, Indices *, void *); } Context;
typedef struct { void *data, *prepare, *buffers[3]; int64_t flags; void *builder; Indices nodes; char *record; } Delegate;

static void *note_members(Context *context, Region *region, size_t length) {
    FILE *record = fopen(((Delegate *)region->delegate)->record, "a");
    for (int at = 0; at < region->members->size; at++) fprintf(record, "%d ", region->members->data[at]);
    fprintf(record, "\n");
    fclose(record);
    return NULL;
}

static int invoke(Context *context, void *node) { return 0; }

static int prepare(Context *context, Delegate *delegate) {
    Kernel kernel = {.init = note_members, .invoke = invoke, .name = "TfLiteNpuDelegate"};
    return context->replace(context, kernel, &delegate->nodes, delegate);
}

void *tflite_plugin_create_delegate(char **keys, char **values, size_t options, void *report_error) {
    Delegate *delegate = calloc(1, sizeof(Delegate));
    delegate->prepare = prepare;
    for (size_t at = 0; at < options; at++) {
        if (!strcmp(keys[at], "record")) delegate->record = strdup(values[at]);
        else for (char *word = strtok(strdup(values[at]), ","); word; word = strtok(NULL, ","))
            delegate->nodes.data[delegate->nodes.size++] = atoi(word);
    }
    return delegate;
}

void tflite_plugin_destroy_delegate(Delegate *delegate) { free(delegate); }
