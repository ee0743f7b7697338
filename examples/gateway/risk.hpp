// The pre-trade check: all that the gateway knows of followby.
#pragma once

#include <followby.h>

#include <functional>
#include <memory>
#include <span>

template <class T> using Owned = std::unique_ptr<T, fb_status (*)(T *)>;

// Throws after an error.
void check(fb_status status);

class Risk {
public:
    // Is told of each order, as soon as the rules have seen it.
    using Decide = std::function<void(std::span<const uint8_t> order, bool is_allowed)>;

    Risk(const char *image, fb_memory memory, Decide decide);

    // On the hot thread. An order that can't be checked is not allowed.
    fb_status on_messages(std::span<const uint8_t> blocks);
    fb_status swap(fb_update *update) { return fb_engine_swap(engine_.get(), update); }
    fb_status set_shares_max(int64_t shares);

    // On any thread.
    Owned<fb_update> prepare(const char *image) const;
    fb_counters counters() const;
    void print_rules() const;

    // Of the tokens in all rows, which shows that their values were read.
    uint64_t token_bytes = 0;

private:
    Owned<fb_engine> engine_{nullptr, fb_engine_free};
    Owned<fb_router> router_{nullptr, fb_router_free};
    Owned<fb_remote> remote_{nullptr, fb_remote_free};
    Decide decide_;
};
