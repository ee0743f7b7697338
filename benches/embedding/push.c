// push IMAGE TAPE single|routed|batch PASSES: times the C library on a tape of embedding.py. push.rs is its twin.

#include <followby.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { RECORD_BYTES = 32, BATCH_BYTES = 4096 * RECORD_BYTES };

static const fb_place places[] = {
    {"kind", 6, 1, FB_PADDED_TEXT, .pad = ' '},
    {"side", 7, 1, FB_SIGNED, FB_BIG_ENDIAN},
    {"sym", 8, 8, FB_PADDED_TEXT, .pad = ' '},
    {"oid", 16, 8, FB_UNSIGNED, FB_BIG_ENDIAN},
    {"price", 24, 4, FB_UNSIGNED_DECIMAL, FB_BIG_ENDIAN, .decimals = 4},
    {"qty", 28, 4, FB_UNSIGNED, FB_BIG_ENDIAN},
};
static const fb_layout layout = {RECORD_BYTES, places, 6, .time = {NULL, 0, 6, FB_UNSIGNED, FB_BIG_ENDIAN}};

static void check(fb_status status) {
    if (status < 0) fprintf(stderr, "%s\n", fb_last_error()), exit(1);
}

static void on_row(const fb_row *row, size_t rule, void *sum) {
    fb_value oid;
    check(fb_row_value(row, 0, &oid));
    *(long long *)sum += oid.integer;
}

// Gives the sum of the rows' first columns.
__attribute__((noinline)) long long timed_pass(
    fb_engine *engine, const fb_event_type *type, fb_router *router, const char *tape, size_t len, const char *mode) {
    long long sum = 0;
    if (strcmp(mode, "single") == 0) {
        for (size_t at = 0; at < len; at += RECORD_BYTES) {
            check(fb_engine_push(engine, type, tape + at, RECORD_BYTES, on_row, &sum));
        }
    } else if (strcmp(mode, "routed") == 0) {
        for (size_t at = 0; at < len; at += RECORD_BYTES) {
            check(fb_router_push(router, engine, tape + at, RECORD_BYTES, on_row, &sum));
        }
    } else {
        for (size_t at = 0; at < len; at += BATCH_BYTES) {
            const size_t bytes = len - at < BATCH_BYTES ? len - at : BATCH_BYTES;
            check(fb_engine_push_many(engine, type, tape + at, bytes, on_row, &sum));
        }
    }
    return sum;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

int main(int count, char **arguments) {
    FILE *file = count == 5 ? fopen(arguments[2], "rb") : NULL;
    if (!file || fseek(file, 0, SEEK_END)) return fputs("benches/embedding.py runs this\n", stderr), 2;
    const size_t len = ftell(file);
    char *tape = malloc(len);
    rewind(file);
    if (!tape || fread(tape, 1, len, file) != len) return perror(arguments[2]), 2;

    fb_program *program;
    fb_builder *builder;
    const fb_event_type *type;
    check(fb_program_load_file(arguments[1], NULL, &program));
    check(fb_program_find_event_type(program, "Tick", &type));
    check(fb_builder_new(program, &builder));
    check(fb_builder_layout(builder, type, &layout));
    check(fb_builder_memory(builder, FB_MEMORY_FIXED, 32 << 20));
    fb_router *router;
    check(fb_router_new(places[0].offset, 1, FB_BIG_ENDIAN, &router));
    for (char kind = 'A'; kind <= 'Z'; kind++) check(fb_router_route(router, kind, type));
    double best = 1e300;
    long long sum = 0;
    for (int passes = atoi(arguments[4]); passes > 0; passes--) {
        fb_engine *engine;
        check(fb_engine_new(builder, &engine));
        const double start = now();
        sum = timed_pass(engine, type, router, tape, len, arguments[3]);
        const double seconds = now() - start;
        if (seconds < best) best = seconds;
        check(fb_engine_free(engine));
    }
    printf("%lld %.9f\n", sum, best);
}
