mod codec;
mod flow;
mod formats;
mod model_check;
mod simulator;
mod start;
mod world;
