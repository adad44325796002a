//! A queue from many senders to one receiver.
