/* SPDX-License-Identifier: MIT */
/* Sends bits through a simulated radio with IT++, an optimised C++ library, for some seconds. */
#include <cstdlib>
#include <ctime>
#include <itpp/itcomm.h>

/* NOLINTNEXTLINE(bugprone-exception-escape) */
int main(int argc, char **argv)
{
	double seconds = argc > 1 ? std::strtod(argv[1], nullptr) : 1;
	itpp::Convolutional_Code inner;
	itpp::BCH outer(31, 2);
	itpp::QAM modulator(16);
	itpp::AWGN_Channel channel(0.05);

	inner.set_code(itpp::MFD, 2, 5);
	while (static_cast<double>(std::clock()) < seconds * CLOCKS_PER_SEC) {
		itpp::bvec sent = inner.encode(outer.encode(itpp::randb(21 * 8)));
		itpp::vec heard = modulator.demodulate_soft_bits(
			channel(modulator.modulate_bits(sent)), 0.05);

		outer.decode(inner.decode(heard));
		itpp::vec("1 2.5:0.5:9, 3e2").size();
	}
	return 0;
}
