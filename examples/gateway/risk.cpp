#include "risk.hpp"

#include <cinttypes>
#include <cstdio>
#include <stdexcept>
#include <vector>

void check(fb_status status) {
    if (status < 0) throw std::runtime_error(fb_last_error());
}

namespace {

// Calls one of the functions whose last argument gets a new handle.
template <class T, class Make, class... Args> Owned<T> own(fb_status (*free)(T *), Make make, Args... args) {
    T *handle;
    check(make(args..., &handle));
    return {handle, free};
}

constexpr fb_place alpha(const char *name, size_t offset, size_t width) {
    return {.name = name, .offset = offset, .width = width, .encoding = FB_PADDED_TEXT, .pad = ' '};
}

constexpr fb_place integer(const char *name, size_t offset, size_t width) {
    return {name, offset, width, FB_UNSIGNED, FB_BIG_ENDIAN};
}

constexpr fb_place timestamp = integer("nanos", 1, 8);
constexpr fb_place order_places[] = {
    alpha("token", 1, 14),
    alpha("side", 15, 1),
    integer("shares", 16, 4),
    alpha("stock", 20, 8),
    {.name = "price", .offset = 28, .width = 4, .encoding = FB_UNSIGNED_DECIMAL, .order = FB_BIG_ENDIAN, .decimals = 4},
    alpha("firm", 36, 4),
};
constexpr fb_place reply_token = alpha("token", 9, 14);

struct Message {
    const char *type;
    const char *tags;
    fb_layout layout;
};

// An order carries no time, so it happens at the last time that the feed gave. The two replies start alike.
constexpr Message messages[] = {
    {"Time", "T", {.size = 9, .places = &timestamp, .place_count = 1, .time = timestamp}},
    {"Order", "O", {.size = 49, .places = order_places, .place_count = std::size(order_places)}},
    {"Reply", "AJ", {.size = 23, .places = &reply_token, .place_count = 1, .time = timestamp}},
};

} // namespace

Risk::Risk(const char *image, fb_memory memory, Decide decide) : decide_(std::move(decide)) {
    const auto program = own(fb_program_free, fb_program_load_file, image, nullptr);
    const auto builder = own(fb_builder_free, fb_builder_new, program.get());
    router_ = own(fb_router_free, fb_router_new, 0, 1, FB_BIG_ENDIAN);
    for (const Message &message : messages) {
        const fb_event_type *type;
        check(fb_program_find_event_type(program.get(), message.type, &type));
        check(fb_builder_layout(builder.get(), type, &message.layout));
        for (const char *tag = message.tags; *tag; tag++) check(fb_router_route(router_.get(), *tag, type));
    }
    check(fb_builder_memory(builder.get(), memory, 32 << 20));
    engine_ = own(fb_engine_free, fb_engine_new, builder.get());
    remote_ = own(fb_remote_free, fb_engine_remote, engine_.get());
}

fb_status Risk::on_messages(std::span<const uint8_t> blocks) {
    const fb_on_row on_row = [](const fb_row *row, size_t, void *risk) {
        fb_value token;
        fb_span text;
        if (fb_row_value(row, 0, &token) == FB_OK && fb_value_text(&token, &text) == FB_OK) {
            static_cast<Risk *>(risk)->token_bytes += text.len;
        }
    };
    const fb_on_verdict on_verdict = [](fb_status status, const void *message, size_t len, void *risk) {
        const std::span bytes(static_cast<const uint8_t *>(message), len);
        if (len > 0 && bytes[0] == 'O') static_cast<Risk *>(risk)->decide_(bytes, status == FB_OK);
    };
    const fb_framing framing = {.protocol = FB_MOLD_UDP64};
    size_t used;
    return fb_router_push_run(
        router_.get(), engine_.get(), &framing, blocks.data(), blocks.size(), &used, on_row, on_verdict, this);
}

fb_status Risk::set_shares_max(int64_t shares) {
    const fb_literal value = {.type = FB_LONG, .integer = shares};
    return fb_engine_set_variable(engine_.get(), "shares_max", &value);
}

Owned<fb_update> Risk::prepare(const char *image) const {
    const auto program = own(fb_program_free, fb_program_load_file, image, nullptr);
    const auto builder = own(fb_builder_free, fb_builder_new, program.get());
    return own(fb_update_free, fb_remote_prepare, remote_.get(), builder.get());
}

fb_counters Risk::counters() const {
    fb_counters counters;
    check(fb_remote_counters(remote_.get(), &counters));
    return counters;
}

void Risk::print_rules() const {
    const auto program = own(fb_program_free, fb_remote_program, remote_.get());
    size_t count;
    check(fb_remote_rules(remote_.get(), nullptr, 0, &count));
    std::vector<fb_rule_counters> rules(count);
    check(fb_remote_rules(remote_.get(), rules.data(), rules.size(), &count));
    for (size_t rule = 0; rule < rules.size(); rule++) {
        fb_rule_info info;
        check(fb_program_rule(program.get(), rule, &info));
        if (!info.outputs) continue;
        std::printf("  %-12.*s %8" PRIu64 " rows\n", int(info.name.len), info.name.data, rules[rule].rows);
    }
}
