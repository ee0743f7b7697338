// Made-up order flow in MoldUDP64 packets, with mistakes planted where the checks should find them.
//
// A packet holds the time, an OUCH 4.2 Enter Order, and the Accepted or Rejected reply to an earlier order.
#pragma once

#include <array>
#include <cstdint>
#include <span>

// The session's name, the number of the first message, and the count of messages.
constexpr size_t mold_header_bytes = 20;

inline uint64_t read_big_endian(const uint8_t *bytes, size_t width) {
    uint64_t number = 0;
    for (size_t at = 0; at < width; at++) number = number << 8 | bytes[at];
    return number;
}

class Flow {
public:
    explicit Flow(uint64_t orders) : orders_(orders) {}

    uint64_t orders() const { return orders_; }

    bool must_reject(uint64_t order) const { return order >= runaway() || mistake(order) != Mistake::none; }

    // It allocates nothing, and the bytes last until the next call.
    std::span<const uint8_t> packet(uint64_t order) {
        const bool has_reply = order >= reply_lag && order % 500 != 0;
        const uint64_t messages = has_reply ? 3 : 2, nanos = open_nanos + order * 10'000;
        len_ = 0;
        text("EXAMPLE   "), number(sequence_, 8), number(messages, 2);
        sequence_ += messages;
        start('T', 9), number(nanos, 8);
        start('O', 49), token(order), terms(order), text("YAN"), number(0, 4), text("NR");
        if (has_reply) reply(order - reply_lag, nanos);
        return {bytes_.data(), len_};
    }

private:
    enum class Mistake { none, size, notional, duplicate, price_jump };

    static constexpr uint64_t open_nanos = 34'200'000'000'000, reply_lag = 4;

    // The first of three oversized orders, which trip the kill switch.
    uint64_t runaway() const { return orders_ - orders_ / 100; }

    Mistake mistake(uint64_t order) const {
        if (order >= runaway()) return order < runaway() + 3 ? Mistake::size : Mistake::none;
        return order % 200 == 50 ? Mistake(order / 200 % 5) : Mistake::none;
    }

    // Side, shares, stock, price, time in force and firm.
    void terms(uint64_t order) {
        const Mistake wrong = mistake(order);
        const uint64_t model = wrong == Mistake::duplicate || wrong == Mistake::price_jump ? order - 1 : order;
        const uint64_t noise = model * 0x9E3779B97F4A7C15 >> 40, stock = noise % 26;
        const uint64_t price = 2'200'000 + stock * 10'000 + noise / 26 % 100 * 100;
        text(noise & 64 ? "B" : "S");
        number(wrong == Mistake::size ? 20'000 : wrong == Mistake::notional ? 4'900 : 100 + model % 997, 4);
        text("STK"), number('A' + stock, 1), text("    ");
        number(wrong == Mistake::price_jump ? price * 6 / 5 : price, 4), number(0, 4), text("FIRM");
    }

    void reply(uint64_t order, uint64_t nanos) {
        if (must_reject(order)) {
            start('J', 24), number(nanos, 8), token(order), text("O");
        } else {
            start('A', 66), number(nanos, 8), token(order), terms(order);
            text("Y"), number(order, 8), text("AN"), number(0, 4), text("NL ");
        }
    }

    void start(char type, uint64_t len) { number(len, 2), number(type, 1); }

    void token(uint64_t order) {
        text("OR");
        for (size_t digit = 12; digit-- > 0; order /= 10) bytes_[len_ + digit] = '0' + order % 10;
        len_ += 12;
    }

    void number(uint64_t value, size_t width) {
        while (width-- > 0) bytes_[len_++] = value >> 8 * width;
    }

    void text(const char *characters) {
        while (*characters) bytes_[len_++] = *characters++;
    }

    uint64_t orders_, sequence_ = 1;
    std::array<uint8_t, 256> bytes_;
    size_t len_ = 0;
};
