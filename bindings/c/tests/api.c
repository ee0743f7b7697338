// The C library, as a C program uses it and misuses it. It takes a folder to write in.

#include <followby.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(test) check(test, #test, __LINE__)
#define OK(call) CHECK((call) == FB_OK)
#define FAILS(call, status, message) CHECK((call) == (status) && strstr(fb_last_error(), message))
#define COUNT(array) (sizeof(array) / sizeof *(array))

static void check(bool holds, const char *test, int line) {
    if (holds) return;
    fprintf(stderr, "line %d: %s\nthe last error: %s\n", line, test, fb_last_error());
    exit(1);
}

static bool is(fb_span span, const char *text) {
    return span.len == strlen(text) && memcmp(span.data, text, span.len) == 0;
}

typedef struct {
    int64_t micros;
    char sym[12];
    int32_t qty;
    int64_t price;
} Order;

static const fb_place places[] = {
    {.name = "sym", .offset = offsetof(Order, sym), .width = 12, .encoding = FB_PADDED_TEXT},
    {.name = "qty", .offset = offsetof(Order, qty), .width = 4, .encoding = FB_SIGNED},
    {.name = "price", .offset = offsetof(Order, price), .width = 8, .encoding = FB_SIGNED_DECIMAL, .decimals = 2,
     .nulls = FB_NULL_SENTINEL, .sentinel = (uint64_t)INT64_MIN},
};
static const fb_layout layout = {
    .size = sizeof(Order), .places = places, .place_count = COUNT(places),
    .time = {.width = 8, .encoding = FB_SIGNED}, .time_unit_nanos = 1000,
};

#define SCHEMA "create schema Order(sym string, qty int, price double); create variable int most = 100;"
#define LARGE "@name('large') @never select sym, qty, price, qty > 500 as huge from Order(qty > most);"
#define QUIET \
    "@name('quiet') select a.sym as sym from pattern [" \
    "every a=Order(qty = 1) -> (timer:interval(1 msec) and not Order(sym = a.sym))];"

// An engine, and its rows as text.
typedef struct {
    fb_program *program;
    fb_builder *builder;
    fb_engine *engine;
    const fb_event_type *order;
    char log[1024];
} Rig;

#define LOG(rig, ...) snprintf((rig)->log + strlen((rig)->log), sizeof(rig)->log - strlen((rig)->log), __VA_ARGS__)

static void log_value(Rig *rig, const fb_row *row, size_t *path, size_t depth) {
    fb_value value;
    fb_span text;
    OK(depth == 1 ? fb_row_value(row, *path, &value) : fb_row_nested_value(row, path, depth, &value));
    LOG(rig, " %.*s=", (int)value.name.len, value.name.data);
    switch (value.type) {
    case FB_NULL: LOG(rig, "null"); break;
    case FB_BOOL: LOG(rig, value.integer ? "true" : "false"); break;
    case FB_INT: case FB_LONG: LOG(rig, "%lld", (long long)value.integer); break;
    case FB_DOUBLE: LOG(rig, "%g", value.real); break;
    case FB_TEXT: OK(fb_value_text(&value, &text)), LOG(rig, "%.*s", (int)text.len, text.data); break;
    default:
        LOG(rig, value.type == FB_EVENT || value.type == FB_MAP ? "{" : "[");
        for (path[depth] = 0; path[depth] < value.len; path[depth]++) log_value(rig, row, path, depth + 1);
        FAILS(fb_row_nested_value(row, path, depth + 1, &value), FB_ERROR_NOT_FOUND, "there is no item");
        LOG(rig, " .");
    }
}

static void log_row(const fb_row *row, size_t rule, void *context) {
    Rig *rig = context;
    fb_row_info info;
    size_t path[8];
    OK(fb_row_describe(row, &info));
    LOG(rig, "%zu %.*s@%lld", rule, (int)info.rule_name.len, info.rule_name.data, (long long)info.time);
    if (info.is_removed) LOG(rig, " removed");
    for (*path = 0; *path < info.columns; ++*path) log_value(rig, row, path, 1);
    LOG(rig, ";");
}

// Whether these are the rows since the last look.
static bool gave(Rig *rig, const char *rows) {
    const bool same = strcmp(rig->log, rows) == 0;
    if (!same) fprintf(stderr, "the rows are: %s\n", rig->log);
    rig->log[0] = 0;
    return same;
}

static Rig start_with(const char *source, const fb_functions *functions) {
    Rig rig = {0};
    OK(fb_compile(source, NULL, functions, &rig.program, NULL));
    OK(fb_program_find_event_type(rig.program, "Order", &rig.order));
    OK(fb_builder_new(rig.program, &rig.builder));
    OK(fb_builder_layout(rig.builder, rig.order, &layout));
    OK(fb_builder_memory(rig.builder, FB_MEMORY_FIXED, 1 << 20));
    OK(fb_engine_new(rig.builder, &rig.engine));
    return rig;
}

static Rig start(const char *source) { return start_with(source, NULL); }

static void stop(Rig *rig) {
    OK(fb_program_free(rig->program));
    OK(fb_builder_free(rig->builder));
    OK(fb_engine_free(rig->engine));
}

static fb_status push(Rig *rig, Order order) {
    return fb_engine_push(rig->engine, rig->order, &order, sizeof order, log_row, rig);
}

static void verdicts_values_and_the_clock(void) {
    Rig rig = start(SCHEMA LARGE QUIET);
    int64_t time;
    CHECK(fb_engine_next_deadline(rig.engine, &time) == FB_OK && time == INT64_MAX);
    OK(push(&rig, (Order){1, "IBM", 1, 1999}));
    CHECK(push(&rig, (Order){2, "BRK.A-LONG", 101, 1999}) == FB_VIOLATION);
    CHECK(push(&rig, (Order){3, "SUN", 501, INT64_MIN}) == FB_VIOLATION);
    CHECK(gave(&rig, "0 large@2000 sym=BRK.A-LONG qty=101 price=19.99 huge=false;"
                     "0 large@3000 sym=SUN qty=501 price=null huge=true;"));
    CHECK(fb_engine_next_deadline(rig.engine, &time) == FB_OK && time == 1001000);
    OK(fb_engine_advance(rig.engine, time + 5, log_row, &rig));
    CHECK(gave(&rig, "1 quiet@1001000 sym=IBM;"));
    CHECK(fb_engine_clock(rig.engine, &time) == FB_OK && time == 1001005);

    Order many[40] = {[20] = {.qty = 200}, [30] = {.sym = "\xFF"}};
    uint64_t events;
    CHECK(fb_engine_push_many(rig.engine, rig.order, many, 30 * sizeof *many, NULL, NULL) == FB_VIOLATION);
    FAILS(fb_engine_push_many(rig.engine, rig.order, many, sizeof many, NULL, NULL), FB_ERROR_MALFORMED, "not UTF-8");
    CHECK(fb_engine_events(rig.engine, &events) == FB_OK && events == 3 + 30 + 31);
    FAILS(fb_engine_push(rig.engine, rig.order, many, 7, NULL, NULL), FB_ERROR_MALFORMED, "got 7 bytes");
    stop(&rig);
}

static void rows_that_leave_a_window(void) {
    Rig rig = start(SCHEMA "@name('held') select irstream qty from Order#time(1 msec);");
    int64_t time;
    OK(push(&rig, (Order){1, "IBM", 5, 0}));
    OK(fb_engine_next_deadline(rig.engine, &time));
    OK(fb_engine_advance(rig.engine, time, log_row, &rig));
    CHECK(gave(&rig, "0 held@1000 qty=5;0 held@1001000 removed qty=5;"));
    stop(&rig);
}

static void lists_and_native_records(void) {
    Rig rig = start(SCHEMA "create schema Note(text string, n int); select a from pattern [[2] a=Note];");
    const fb_event_type *note;
    fb_batch *batch;
    fb_literal values[] = {{.type = FB_TEXT, .text = {"text of any length", 18}}, {.type = FB_INT, .integer = 7}};
    OK(fb_program_find_event_type(rig.program, "Note", &note));
    OK(fb_batch_new(note, &batch));
    OK(fb_batch_add(batch, 1, values, 2));
    OK(fb_batch_clear(batch));
    OK(fb_batch_add(batch, 2, values, 2));
    values[0].type = FB_NULL, values[1].integer = INT64_MAX;
    FAILS(fb_batch_add(batch, 3, values, 2), FB_ERROR_ARGUMENT, "field `n` takes values of type `int`");
    FAILS(fb_batch_add(batch, 3, values, 1), FB_ERROR_ARGUMENT, "got 1 values for 2 fields");
    values[1].integer = -8;
    OK(fb_batch_add(batch, 4, values, 2));
    OK(fb_engine_push_batch(rig.engine, batch, log_row, &rig));
    CHECK(gave(&rig, "0 stmt-3@4 a=[ ={ text=text of any length n=7 . ={ text=null n=-8 . .;"));
    OK(fb_batch_free(batch));
    stop(&rig);
}

static void ids_and_causes(void) {
    Rig rig = start(SCHEMA "create schema Note(n int); select a.qty as a, b.n as b from pattern [every a=Order => b=Note];");
    OK(fb_engine_free(rig.engine));
    OK(fb_builder_horizon(rig.builder, 100));
    OK(fb_engine_new(rig.builder, &rig.engine));
    Order order = {.sym = "IBM", .qty = 1};
    fb_literal causes[] = {{.type = FB_TEXT, .text = {"an order", 8}}, {.type = FB_LONG, .integer = 9}};
    fb_links links = {.id = causes[0]};
    OK(push(&rig, order));
    order.qty = 2;
    OK(fb_engine_push_caused(rig.engine, rig.order, &order, sizeof order, &links, log_row, &rig));

    const fb_event_type *note;
    fb_batch *batch;
    OK(fb_program_find_event_type(rig.program, "Note", &note));
    OK(fb_batch_new(note, &batch));
    OK(fb_batch_add(batch, 5, &causes[1], 1));
    links = (fb_links){.causes = causes, .cause_count = 2};
    OK(fb_engine_push_batch_caused(rig.engine, batch, &links, log_row, &rig));
    CHECK(gave(&rig, "0 stmt-3@5 a=2 b=9;"));
    fb_cause_counters counters;
    OK(fb_engine_cause_counters(rig.engine, &counters));
    CHECK(counters.horizon == 100 && counters.unknown == 1 && counters.late == 0);

    causes[1].type = FB_DOUBLE;
    FAILS(fb_engine_push_batch_caused(rig.engine, batch, &links, log_row, &rig), FB_ERROR_ARGUMENT, "whole number or text");
    FAILS(fb_engine_push_batch_caused(rig.engine, batch, NULL, log_row, &rig), FB_ERROR_ARGUMENT, "is null");
    OK(fb_batch_free(batch));
    stop(&rig);
}

static void arrays_maps_and_nested_events(void) {
    Rig rig = start(SCHEMA "create schema Party(id long); create schema Deal(who Party, legs int[], tags Map);"
                           "@name('q') select d from Deal as d;");
    const fb_event_type *deal;
    fb_batch *batch;
    const fb_literal legs[] = {{.type = FB_INT, .integer = 4}, {.type = FB_NULL}};
    const fb_literal tags[] = {{.type = FB_TEXT, .text = {"fee", 3}}, {.type = FB_DOUBLE, .real = 0.5}};
    fb_literal values[] = {
        {.type = FB_BOOL, .integer = 1}, {.type = FB_LONG, .integer = 9},
        {.type = FB_ARRAY, .items = legs, .item_count = 2}, {.type = FB_MAP, .items = tags, .item_count = 1},
    };
    OK(fb_program_find_event_type(rig.program, "Deal", &deal));
    OK(fb_batch_new(deal, &batch));
    FAILS(fb_batch_add(batch, 1, values, 4), FB_ERROR_ARGUMENT, "a map needs a key");
    values[3].item_count = 2;
    OK(fb_batch_add(batch, 1, values, 4));
    values[2].items = &values[2], values[2].item_count = 1;
    FAILS(fb_batch_add(batch, 1, values, 4), FB_ERROR_ARGUMENT, "nest too deep");
    OK(fb_engine_push_batch(rig.engine, batch, log_row, &rig));
    CHECK(gave(&rig, "0 q@1 d={ who={ id=9 . legs=[ =4 =null . tags={ fee=0.5 . .;"));
    OK(fb_batch_free(batch));
    stop(&rig);
}

// Loads the image as if a version with other tables had written it.
static void load_in_another_form(fb_span image) {
    enum { CHECKSUM_AT = 12, FORM_AT = 16 };
    static unsigned char other[1 << 16];
    CHECK(image.len <= sizeof other);
    memcpy(other, image.data, image.len);
    other[FORM_AT + 3] = 0x7F;
    uint32_t crc = ~0u;
    for (size_t at = FORM_AT; at < image.len; at++) {
        crc ^= other[at];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1) * 0xEDB88320u;
    }
    crc = ~crc;
    memcpy(other + CHECKSUM_AT, &crc, sizeof crc);
    fb_program *program;
    fb_rule_info rule;
    OK(fb_program_load(other, image.len, NULL, &program));
    CHECK(fb_program_rule(program, 0, &rule) == FB_OK && is(rule.name, "large"));
    OK(fb_program_free(program));
}

static void compiling_and_images(const char *folder) {
    fb_program *program, *loaded;
    fb_buffer *buffer;
    fb_span bytes;
    FAILS(fb_compile(SCHEMA "select prise from Order;", NULL, NULL, &program, &buffer), FB_ERROR_COMPILE, "`prise`");
    CHECK(!program && fb_buffer_bytes(buffer, &bytes) == FB_OK && strncmp(bytes.data, "error", 5) == 0);
    OK(fb_buffer_free(buffer));
    OK(fb_compile(SCHEMA LARGE, "Europe/London", NULL, &program, &buffer));
    CHECK(!buffer);
    OK(fb_explain(program, NULL, &buffer));
    CHECK(fb_buffer_bytes(buffer, &bytes) == FB_OK && bytes.len > 100);
    OK(fb_buffer_free(buffer));

    char path[4096];
    snprintf(path, sizeof path, "%s/api.image", folder);
    remove(path);
    FAILS(fb_program_load_file(path, NULL, &loaded), FB_ERROR_FILE, "api.image: No such file");
    OK(fb_program_image(program, &buffer));
    OK(fb_buffer_bytes(buffer, &bytes));
    FAILS(fb_program_load(bytes.data, bytes.len - 1, NULL, &loaded), FB_ERROR_IMAGE, "damaged");
    load_in_another_form(bytes);
    FILE *file = fopen(path, "wb");
    FAILS(fb_program_load_file(path, NULL, &loaded), FB_ERROR_IMAGE, "not an image");
    CHECK(file && fwrite(bytes.data, bytes.len, 1, file) == 1 && fclose(file) == 0);
    OK(fb_program_load_file(path, NULL, &loaded));
    OK(fb_buffer_free(buffer));
    OK(fb_program_free(program));

    fb_program_info info;
    fb_rule_info rule;
    fb_event_type_info type_info;
    fb_field_info field;
    const fb_event_type *type;
    OK(fb_program_describe(loaded, &info));
    CHECK(info.rules == 1 && info.event_types == 1 && info.variables == 1 && is(info.source, SCHEMA LARGE));
    CHECK(fb_program_rule(loaded, 0, &rule) == FB_OK && is(rule.name, "large") && rule.never && rule.columns == 4);
    CHECK(fb_program_column(loaded, 0, 3, &field) == FB_OK && is(field.name, "huge") && field.type == FB_BOOL);
    CHECK(fb_program_variable(loaded, 0, &field) == FB_OK && is(field.name, "most") && field.type == FB_INT);
    FAILS(fb_program_rule(loaded, 1, &rule), FB_ERROR_NOT_FOUND, "there is no rule 1: there are 1");
    FAILS(fb_program_find_event_type(loaded, "Ordre", &type), FB_ERROR_NOT_FOUND, "`Ordre`");
    OK(fb_program_event_type(loaded, 0, &type));
    OK(fb_program_free(loaded));
    CHECK(fb_event_type_describe(type, &type_info) == FB_OK && is(type_info.name, "Order") && type_info.fields == 3);
    CHECK(fb_event_type_field(type, 2, &field) == FB_OK && is(field.name, "price") && field.type == FB_DOUBLE);
}

static void lots(const fb_value *arguments, size_t count, fb_literal *result, void *lot) {
    CHECK(count == 1);
    result->integer = arguments->integer / *(int *)lot;
    if (arguments->integer % *(int *)lot) result->type = FB_NULL;
}

static void desk(const fb_value *arguments, size_t count, fb_literal *result, void *context) {
    fb_span sym;
    CHECK(count == 1 && !context && fb_value_text(arguments, &sym) == FB_OK);
    result->text = is(sym, "IBM") ? (fb_span){"technology,large", 16} : (fb_span){"rest", 4};
}

static void own_functions(void) {
    fb_functions *functions;
    int lot = 100;
    OK(fb_functions_new(&functions));
    OK(fb_functions_add(functions, "lots", &(fb_type){FB_INT}, 1, FB_LONG, lots, &lot));
    OK(fb_functions_add(functions, "desk", &(fb_type){FB_TEXT}, 1, FB_TEXT, desk, NULL));
    FAILS(fb_functions_add(functions, "odd", NULL, 0, FB_LIST, desk, NULL), FB_ERROR_ARGUMENT, "7 is not an fb_type");
    Rig rig = start_with(SCHEMA "@name('q') select lots(qty) as n, desk(sym) as d from Order;", functions);
    OK(push(&rig, (Order){1, "IBM", 300, 0}));
    OK(push(&rig, (Order){1, "SUN", 301, 0}));
    CHECK(gave(&rig, "0 q@1000 n=3 d=technology,large;0 q@1000 n=null d=rest;"));

    fb_buffer *image;
    fb_span bytes;
    fb_program *loaded;
    CHECK(fb_program_image(rig.program, &image) == FB_OK && fb_buffer_bytes(image, &bytes) == FB_OK);
    FAILS(fb_program_load(bytes.data, bytes.len, NULL, &loaded), FB_ERROR_IMAGE, "lots");
    OK(fb_program_load(bytes.data, bytes.len, functions, &loaded));
    OK(fb_program_free(loaded));
    OK(fb_buffer_free(image));
    OK(fb_functions_free(functions));
    stop(&rig);
}

static void log_verdict(fb_status status, const void *message, size_t len, void *rig) {
    LOG((Rig *)rig, "%c,%zu,%d ", *(const char *)message, len, status);
}

static void tags_and_runs(void) {
    Rig rig = start(SCHEMA LARGE);
    fb_router *router;
    fb_router_counters counters;
    FAILS(fb_router_new(0, 9, FB_BIG_ENDIAN, &router), FB_ERROR_ARGUMENT, "1 to 8 bytes");
    OK(fb_router_new(0, 1, FB_BIG_ENDIAN, &router));
    OK(fb_router_route(router, 'O', rig.order));
    OK(fb_router_ignore(router, 'H'));
    const Order large = {'O', "IBM", 101, 0};
    char run[2 + sizeof large + 9] = {0, sizeof large};
    memcpy(run + 2, &large, sizeof large);
    memcpy(run + 2 + sizeof large, "\0\1?\0\1H\0\5O", 9);

    size_t used;
    fb_framing framing = {.length_width = 2, .order = FB_BIG_ENDIAN, .is_stream = true};
    FAILS(fb_router_push_run(router, rig.engine, &framing, run, sizeof run, &used, NULL, log_verdict, &rig),
          FB_ERROR_UNKNOWN_TAG, "tag 63");
    CHECK(used == sizeof run - 3 && gave(&rig, "O,32,1 ?,1,-13 H,1,0 "));
    OK(fb_router_ignore_unknown(router));
    framing = (fb_framing){.protocol = FB_MOLD_UDP64};
    CHECK(fb_router_push_run(router, rig.engine, &framing, run, used, &used, NULL, NULL, NULL) == FB_VIOLATION);
    FAILS(fb_router_push_run(router, rig.engine, &framing, run, 9, &used, NULL, NULL, NULL),
          FB_ERROR_MALFORMED, "the run ends within a message");
    CHECK(fb_router_push(router, rig.engine, run + 2, sizeof run - 2, NULL, NULL) == FB_VIOLATION);
    OK(fb_router_block_length(router, 1, 1, 8));
    FAILS(fb_router_push(router, rig.engine, &large, sizeof large, NULL, NULL), FB_ERROR_MALFORMED, "has 8 bytes");
    OK(fb_router_read_counters(router, &counters));
    CHECK(counters.pushed == 3 && counters.ignored == 2 && counters.unknown == 2 && counters.malformed == 2);
    OK(fb_router_free(router));
    stop(&rig);
}

static bool has_fates(fb_changes *changes, const char *expected) {
    Rig text = {0};
    fb_change change;
    size_t count;
    OK(fb_changes_count(changes, &count));
    for (size_t index = 0; index < count; index++) {
        OK(fb_changes_get(changes, index, &change));
        LOG(&text, "%.*s %c;", (int)change.rule_name.len, change.rule_name.data, "=~+-"[change.fate]);
    }
    OK(fb_changes_free(changes));
    return gave(&text, expected);
}

static void swaps_and_snapshots(void) {
    Rig rig = start(SCHEMA LARGE QUIET "@name('old') select sym from Order(qty = 2);");
    Rig next = start("create schema First(n int);" SCHEMA "@name('new') select n from First;" QUIET
                     "@name('large') select qty from Order(qty > 5);");
    fb_remote *remote;
    fb_update *update;
    fb_changes *changes;
    fb_buffer *snapshot;
    fb_span bytes;
    OK(push(&rig, (Order){1, "IBM", 1, 0}));
    OK(fb_engine_snapshot(rig.engine, &snapshot));
    OK(fb_engine_remote(rig.engine, &remote));
    OK(fb_remote_prepare(remote, next.builder, &update));
    OK(fb_update_changes(update, &changes));
    CHECK(has_fates(changes, "new +;quiet =;large ~;old -;"));
    OK(fb_engine_swap(rig.engine, update));
    FAILS(fb_engine_swap(rig.engine, update), FB_ERROR_STALE, "prepare it again");
    OK(fb_update_free(update));
    OK(push(&rig, (Order){2000, "SUN", 6, 0}));
    CHECK(gave(&rig, "1 quiet@1001000 sym=IBM;2 large@2000000 qty=6;"));

    OK(fb_engine_free(next.engine));
    OK(fb_buffer_bytes(snapshot, &bytes));
    FAILS(fb_engine_restore(next.builder, bytes.data, bytes.len - 1, &next.engine, NULL), FB_ERROR_SNAPSHOT, "damaged");
    OK(fb_engine_restore(next.builder, bytes.data, bytes.len, &next.engine, &changes));
    CHECK(has_fates(changes, "new +;quiet =;large ~;old -;"));
    OK(fb_engine_advance(next.engine, 2000000, log_row, &next));
    CHECK(gave(&next, "1 quiet@1001000 sym=IBM;"));
    OK(fb_buffer_free(snapshot));
    stop(&rig), stop(&next);

    fb_program *running;
    size_t rule;
    OK(fb_remote_program(remote, &running));
    CHECK(fb_program_find_rule(running, "large", &rule) == FB_OK && rule == 2);
    OK(fb_program_free(running));
    OK(fb_remote_free(remote));
}

static void switches_caps_and_counters(void) {
    Rig rig = start(SCHEMA LARGE "@name('hog') @cap(4 KB, stop)"
                    "select a.qty from pattern [every a=Order -> Order(qty < 0)];");
    fb_remote *remote;
    fb_counters counters;
    fb_rule_counters rules[2];
    size_t count;
    OK(fb_engine_set_variable(rig.engine, "most", &(fb_literal){.type = FB_LONG, .integer = 10}));
    FAILS(fb_engine_set_variable(rig.engine, "least", &(fb_literal){0}), FB_ERROR_NOT_FOUND, "`least`");
    FAILS(fb_engine_set_variable(rig.engine, "most", &(fb_literal){.type = FB_TEXT}), FB_ERROR_ARGUMENT, "`int`");
    CHECK(push(&rig, (Order){1, "IBM", 11, 0}) == FB_VIOLATION);
    OK(fb_engine_set_enabled(rig.engine, 0, false));
    FAILS(fb_engine_set_enabled(rig.engine, 2, false), FB_ERROR_NOT_FOUND, "no rule 2");
    fb_status status = FB_OK;
    uint64_t events = 1;
    for (; status == FB_OK && events < 1000; events++) status = push(&rig, (Order){2, "IBM", 11, 0});
    FAILS(status, FB_ERROR_LIMIT, "rule `hog` reached its own memory limit of 4K");
    OK(fb_engine_remote(rig.engine, &remote));
    OK(fb_remote_counters(remote, &counters));
    CHECK(counters.events == events && counters.violations == 1 && counters.halted_rules == 1);
    CHECK(fb_remote_rules(remote, rules, COUNT(rules), &count) == FB_OK && count == 2);
    CHECK(rules[0].status == FB_RULE_OFF && rules[0].rows == 1 && rules[1].status == FB_RULE_HALTED);
    FAILS(fb_remote_rules(remote, NULL, 2, &count), FB_ERROR_ARGUMENT, "null");
    OK(fb_remote_free(remote));
    stop(&rig);
}

static const fb_row *kept_row;

static void meddle(const fb_row *row, size_t rule, void *context) {
    Rig *rig = context;
    fb_value value;
    kept_row = row;
    FAILS(push(rig, (Order){0}), FB_ERROR_IN_USE, "in use");
    FAILS(fb_engine_set_enabled(rig->engine, rule, false), FB_ERROR_IN_USE, "in use");
    FAILS(fb_engine_free(rig->engine), FB_ERROR_IN_USE, "in use");
    FAILS(fb_row_value(row, 4, &value), FB_ERROR_NOT_FOUND, "there is no column 4");
}

static void misuse(void) {
    Rig rig = start(SCHEMA LARGE "select qty from Order(sym = 'text that needs memory');");
    Rig other = start("create schema Order(qty int); select qty from Order;");
    const Order order = {1, "IBM", 101, 0};
    fb_value value;
    CHECK(fb_engine_push(rig.engine, rig.order, &order, sizeof order, meddle, &rig) == FB_VIOLATION);
    FAILS(fb_row_value(kept_row, 0, &value), FB_ERROR_HANDLE, "outside its callback");
    FAILS(fb_engine_advance(NULL, 0, NULL, NULL), FB_ERROR_HANDLE, "the Engine handle is null");
    FAILS(fb_engine_advance((fb_engine *)rig.program, 0, NULL, NULL), FB_ERROR_HANDLE, "another kind");
    FAILS(fb_engine_push(rig.engine, rig.order, NULL, sizeof order, NULL, NULL), FB_ERROR_ARGUMENT, "null");
    FAILS(fb_engine_push(rig.engine, other.order, &order, sizeof order, NULL, NULL), FB_ERROR_NOT_FOUND, "event type");
    FAILS(fb_engine_new(rig.builder, NULL), FB_ERROR_ARGUMENT, "null");
    FAILS(fb_builder_layout(rig.builder, other.order, &layout), FB_ERROR_NOT_FOUND, "`Order`");
    FAILS(fb_builder_layout(rig.builder, rig.order, NULL), FB_ERROR_ARGUMENT, "the layout is null");
    FAILS(fb_builder_memory(rig.builder, 99, 0), FB_ERROR_ARGUMENT, "99 is not an fb_memory");
    OK(fb_builder_isa(rig.builder, FB_ISA_SCALAR));

    fb_layout wrong = layout;
    wrong.place_count = 2;
    FAILS(fb_builder_layout(rig.builder, rig.order, &wrong), FB_ERROR_SETUP, "no place for field `price`");
    wrong = layout, wrong.time.width = 264;
    FAILS(fb_builder_layout(rig.builder, rig.order, &wrong), FB_ERROR_SETUP, "264 bytes wide");
    wrong = layout, wrong.time.encoding = FB_ABSENT;
    FAILS(fb_builder_layout(rig.builder, rig.order, &wrong), FB_ERROR_SETUP, "no encoding");

    fb_engine *engine;
    OK(fb_builder_memory(rig.builder, FB_MEMORY_FIXED, 0));
    FAILS(fb_engine_new(rig.builder, &engine), FB_ERROR_MEMORY, "memory limit");
    OK(fb_engine_free(engine));
    CHECK(push(&rig, order) == FB_VIOLATION);
    stop(&rig), stop(&other);
    FAILS(push(&rig, order), FB_ERROR_HANDLE, "has been freed");
    FAILS(fb_engine_free(rig.engine), FB_ERROR_HANDLE, "has been freed");
}

// From a type's second push on, the library jumps to native code, unless a rule reads `sym`, which is too wide.
#define NUMBERS "@name('large') @never select qty, price, qty > 500 as huge, 0 as zero from Order(qty > most);"

static Rig start_running(const char *source, const fb_functions *functions) {
    Rig rig = start_with(source, functions);
    OK(push(&rig, (Order){0}));
    return rig;
}

static void later_pushes_keep_every_check(void) {
    Rig rig = start_running(SCHEMA NUMBERS, NULL);
    const Order order = {1, "IBM", 101, 5};
    fb_engine *engine = rig.engine;
    uint64_t events;
    OK(push(&rig, (Order){1, "IBM", 100, 5}));
    CHECK(push(&rig, order) == FB_VIOLATION);
    CHECK(push(&rig, (Order){0, "late", 102, INT64_MIN}) == FB_VIOLATION);
    CHECK(gave(&rig, "0 large@1000 qty=101 price=0.05 huge=false zero=0;"
                     "0 large@1000 qty=102 price=null huge=false zero=0;"));
    CHECK(fb_engine_push(engine, rig.order, &order, sizeof order, NULL, NULL) == FB_VIOLATION);
    CHECK(fb_engine_push(engine, rig.order, &order, sizeof order, meddle, &rig) == FB_VIOLATION);
    FAILS(push(&rig, (Order){INT64_MAX, "IBM", 101, 5}), FB_ERROR_MALFORMED, "too large");
    CHECK(fb_engine_events(engine, &events) == FB_OK && events == 7);
    FAILS(fb_engine_push(engine, rig.order, &order, sizeof order - 1, NULL, NULL), FB_ERROR_MALFORMED, "got 31 bytes");
    FAILS(fb_engine_push(engine, rig.order, NULL, sizeof order, NULL, NULL), FB_ERROR_ARGUMENT, "null");
    FAILS(fb_engine_push(engine, NULL, &order, 0, NULL, NULL), FB_ERROR_HANDLE, "is null");
    FAILS(fb_engine_push(engine, (void *)engine, &order, sizeof order, NULL, NULL), FB_ERROR_HANDLE, "another kind");
    CHECK(gave(&rig, ""));
    stop(&rig);
    FAILS(push(&rig, order), FB_ERROR_HANDLE, "has been freed");
}

static void meddling_function(const fb_value *arguments, size_t count, fb_literal *result, void *rig) {
    FAILS(push(rig, (Order){0}), FB_ERROR_IN_USE, "in use");
    result->integer = arguments->integer + (int64_t)count;
}

static void later_pushes_call_functions_and_reach_limits(void) {
    fb_functions *functions;
    Rig rig;
    OK(fb_functions_new(&functions));
    OK(fb_functions_add(functions, "next", &(fb_type){FB_INT}, 1, FB_LONG, meddling_function, &rig));
    rig = start_running(SCHEMA "@name('q') select next(qty) as n from Order(qty = 1); @name('hog') @cap(4 KB, stop)"
                        "select a.qty from pattern [every a=Order(qty = 2) -> Order(qty < 0)];", functions);
    OK(push(&rig, (Order){1, "IBM", 1, 0}));
    fb_status status = FB_OK;
    for (int count = 0; status == FB_OK && count < 1000; count++) status = push(&rig, (Order){1, "IBM", 2, 0});
    FAILS(status, FB_ERROR_LIMIT, "rule `hog`");
    OK(push(&rig, (Order){2, "IBM", 1, 0}));
    CHECK(gave(&rig, "0 q@1000 n=2;0 q@2000 n=2;"));
    OK(fb_functions_free(functions));
    stop(&rig);
}

static void later_pushes_follow_a_swap(void) {
    Rig rig = start_running(SCHEMA NUMBERS, NULL);
    Rig next = start("create schema First(n int);" SCHEMA "@name('new') select qty from Order;");
    fb_remote *remote;
    fb_update *update;
    fb_router *router;
    OK(fb_router_new(offsetof(Order, sym), 1, FB_BIG_ENDIAN, &router));
    OK(fb_router_route(router, 'I', rig.order));
    const Order order = {1, "IBM", 101, 0};
    CHECK(fb_router_push(router, rig.engine, &order, sizeof order, meddle, &rig) == FB_VIOLATION);
    OK(fb_engine_remote(rig.engine, &remote));
    OK(fb_remote_prepare(remote, next.builder, &update));
    OK(fb_engine_swap(rig.engine, update));
    OK(fb_update_free(update));
    OK(fb_router_push(router, rig.engine, &order, sizeof order, log_row, &rig));
    OK(push(&rig, order));
    OK(push(&rig, order));
    CHECK(gave(&rig, "0 new@1000 qty=101;0 new@1000 qty=101;0 new@1000 qty=101;"));
    FAILS(fb_router_push(router, rig.engine, &order, sizeof order - 1, NULL, NULL), FB_ERROR_MALFORMED, "31 bytes");
    FAILS(fb_router_push(router, rig.engine, NULL, sizeof order, NULL, NULL), FB_ERROR_ARGUMENT, "null");
    FAILS(fb_router_push(router, rig.engine, &order, SIZE_MAX, NULL, NULL), FB_ERROR_ARGUMENT, "negative");
    OK(fb_router_free(router));
    OK(fb_remote_free(remote));
    stop(&rig), stop(&next);
}

static void note_rule(const fb_row *row, size_t rule, void *last) {
    CHECK(row);
    *(size_t *)last = rule;
}

// There are more types than the engine's handle remembers.
static void many_types_reach_their_own_rules(void) {
    enum { TYPES = 70 };
    static char source[TYPES * 64];
    const fb_event_type *types[TYPES];
    const fb_place place = {.name = "n", .width = 8, .encoding = FB_SIGNED};
    const fb_layout bare = {.size = 8, .places = &place, .place_count = 1, .time = {.width = 8, .encoding = FB_SIGNED}};
    Rig rig = {0};
    for (int type = 0; type < TYPES; type++) {
        sprintf(source + strlen(source), "create schema T%d(n long); select n from T%d;", type, type);
    }
    OK(fb_compile(source, NULL, NULL, &rig.program, NULL));
    OK(fb_builder_new(rig.program, &rig.builder));
    for (int type = 0; type < TYPES; type++) {
        OK(fb_program_event_type(rig.program, type, &types[type]));
        OK(fb_builder_layout(rig.builder, types[type], &bare));
    }
    OK(fb_engine_new(rig.builder, &rig.engine));
    for (int64_t n = 0; n < 3 * TYPES; n++) {
        size_t rule = SIZE_MAX;
        OK(fb_engine_push(rig.engine, types[n % TYPES], &n, sizeof n, note_rule, &rule));
        CHECK(rule == (size_t)n % TYPES);
    }
    stop(&rig);
}

int main(int count, char **arguments) {
    CHECK(count == 2 && *fb_last_error() == 0);
    verdicts_values_and_the_clock();
    rows_that_leave_a_window();
    lists_and_native_records();
    ids_and_causes();
    arrays_maps_and_nested_events();
    compiling_and_images(arguments[1]);
    own_functions();
    tags_and_runs();
    swaps_and_snapshots();
    switches_caps_and_counters();
    misuse();
    later_pushes_keep_every_check();
    later_pushes_call_functions_and_reach_limits();
    later_pushes_follow_a_swap();
    many_types_reach_their_own_rules();
    printf("followby %s: the C API behaves\n", fb_version());
}
